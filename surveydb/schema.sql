CREATE TABLE points (
    id INTEGER PRIMARY KEY,
    name TEXT,
    x REAL, -- metres
    y REAL, -- metres, pointing up
    floor INTEGER,
    building TEXT,
    zone TEXT,
    dropped INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX points_by_place ON points (x, y, name);
CREATE INDEX points_with_floor ON points (floor) WHERE floor IS NOT NULL;
CREATE INDEX points_with_building ON points (building) WHERE building IS NOT NULL;

CREATE TABLE visits ( -- one stay at a point, or one walk along waypoints
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    device TEXT,
    point INTEGER REFERENCES points (id), -- NULL for a walk
    dropped INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX visits_by_point ON visits (point);

CREATE TABLE waypoints (
    visit INTEGER NOT NULL REFERENCES visits (id),
    monotonic REAL NOT NULL, -- the clock of the visit's scans
    x REAL NOT NULL,
    y REAL NOT NULL,
    floor INTEGER,
    building TEXT,
    PRIMARY KEY (visit, monotonic)
) WITHOUT ROWID;

CREATE INDEX waypoints_with_floor ON waypoints (floor) WHERE floor IS NOT NULL;
CREATE INDEX waypoints_with_building ON waypoints (building) WHERE building IS NOT NULL;

CREATE TABLE scans (
    id INTEGER PRIMARY KEY AUTOINCREMENT, -- the order of arrival
    uid TEXT NOT NULL UNIQUE,
    device TEXT,
    time REAL, -- Unix seconds
    boot TEXT,
    monotonic REAL, -- seconds within that boot
    frequencies TEXT, -- JSON list of the MHz listened on; NULL means all
    visit INTEGER REFERENCES visits (id) -- NULL if unlabelled
);
CREATE INDEX scans_by_visit ON scans (visit);

CREATE TABLE aps (
    id INTEGER PRIMARY KEY,
    bssid TEXT NOT NULL UNIQUE COLLATE NOCASE, -- or any other id
    ssid TEXT, -- control codes and bytes that are not UTF-8 as \xNN
    x REAL, -- the position, where the user gave one
    y REAL,
    floor INTEGER,
    building TEXT
);

CREATE TABLE readings (
    scan INTEGER NOT NULL REFERENCES scans (id),
    ap INTEGER NOT NULL REFERENCES aps (id),
    rssi NUMERIC NOT NULL, -- dBm
    frequency INTEGER, -- MHz
    age NUMERIC, -- seconds before the scan's time
    PRIMARY KEY (scan, ap)
) WITHOUT ROWID;

CREATE TABLE plans (
    floor INTEGER,
    building TEXT,
    "left" REAL NOT NULL, -- the metres that the image covers
    bottom REAL NOT NULL,
    width REAL NOT NULL,
    height REAL NOT NULL,
    media_type TEXT,
    image BLOB -- NULL for a blank grid
);

CREATE TABLE rooms (
    name TEXT NOT NULL,
    floor INTEGER,
    building TEXT,
    outline TEXT NOT NULL -- JSON list of [x, y]
);

CREATE TABLE georeference ( -- at most one row
    latitude REAL NOT NULL,
    longitude REAL NOT NULL,
    x REAL NOT NULL,
    y REAL NOT NULL,
    rotation REAL NOT NULL, -- degrees anticlockwise from east to the x axis
    scale REAL NOT NULL
);

CREATE VIEW flat_readings AS -- the scans of a walk have no x and y here: see waypoints
SELECT
    scans.uid AS scan, scans.time, scans.device, visits.uid AS visit,
    points.name AS point, points.x, points.y, points.floor, points.building, points.zone,
    aps.bssid, aps.ssid, readings.rssi, readings.frequency, readings.age
FROM readings
JOIN scans ON scans.id = readings.scan
JOIN aps ON aps.id = readings.ap
LEFT JOIN visits ON visits.id = scans.visit AND NOT visits.dropped
LEFT JOIN points ON points.id = visits.point;
