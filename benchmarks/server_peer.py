"""The peer of `server_load`: a plain FastAPI endpoint around scikit-learn's KNN."""

import sys

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from sklearn.neighbors import KNeighborsRegressor

from benchmarks.common import dense, load

UNHEARD_DBM = -105.0


class Reading(BaseModel):
    bssid: str
    rssi: float


class Scan(BaseModel):
    readings: list[Reading]


def main(name: str, port: str) -> None:
    train = load(name, "train")
    column = {ap: at for at, ap in enumerate(train.aps)}
    places = [(head.point.x, head.point.y) for head in train.heads]
    model = KNeighborsRegressor(5, weights="distance")
    model.fit(dense(train, train.aps, UNHEARD_DBM), places)
    app = FastAPI()

    @app.post("/api/locate")
    def locate(scan: Scan) -> dict[str, float]:
        row = np.full((1, len(column)), UNHEARD_DBM)
        for reading in scan.readings:
            if reading.bssid in column:
                row[0, column[reading.bssid]] = reading.rssi
        x, y = model.predict(row)[0]
        return {"x": x, "y": y}

    uvicorn.run(app, port=int(port), log_level="error")


if __name__ == "__main__":
    main(*sys.argv[1:])
