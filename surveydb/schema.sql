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
    visit INTEGER REFERENCES visits (id), -- NULL if unlabelled
    seen REAL -- if it was uploaded: when it was taken, in Unix seconds of the server's clock
);
CREATE INDEX scans_by_visit ON scans (visit);
CREATE INDEX scans_by_seen ON scans (device, seen) WHERE seen IS NOT NULL;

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

CREATE TABLE claims ( -- visits made on the page: spans of the server's clock, for scans.seen
    uid TEXT PRIMARY KEY, -- that of the visit
    device TEXT NOT NULL,
    start REAL NOT NULL,
    stop REAL,
    samples INTEGER, -- NULL for a walk
    marks TEXT NOT NULL, -- JSON list of a walk's waypoints
    settled REAL, -- later scans change nothing
    broken INTEGER NOT NULL DEFAULT 0 -- a gap in the scans ended it
);
CREATE INDEX claims_by_device ON claims (device, start);

CREATE TABLE clocks ( -- the monotonic clocks of devices and pages
    name TEXT PRIMARY KEY,
    behind REAL NOT NULL, -- seconds to add, to get the server's clock
    measured REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE uploads ( -- how much each server has been sent
    destination TEXT PRIMARY KEY,
    scan INTEGER NOT NULL,
    edit INTEGER NOT NULL,
    held INTEGER -- the server did not take the labels of some scans after this one
);

CREATE TABLE edits ( -- visits that changed after they were made, for servers that have them
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    visit INTEGER NOT NULL UNIQUE REFERENCES visits (id)
);
CREATE TRIGGER visit_edited AFTER UPDATE ON visits
WHEN (old.point, old.dropped) IS NOT (new.point, new.dropped) BEGIN
    DELETE FROM edits WHERE visit = new.id; INSERT INTO edits (visit) VALUES (new.id); END;
CREATE TRIGGER walk_extended AFTER INSERT ON waypoints BEGIN
    DELETE FROM edits WHERE visit = new.visit; INSERT INTO edits (visit) VALUES (new.visit); END;
CREATE TRIGGER point_edited AFTER UPDATE OF name, x, y, floor, building, zone ON points BEGIN
    REPLACE INTO edits (visit) SELECT id FROM visits WHERE point = new.id; END;

CREATE TABLE notes ( -- a server's own: `id` of this survey, and when its labels last `changed`
    name TEXT PRIMARY KEY,
    value NOT NULL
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
