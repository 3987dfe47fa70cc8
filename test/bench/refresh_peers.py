"""A scheduled job outside the database. It runs in kmeans_peers.PACKAGES, through peers.call."""

import numpy as np

import tables
import timing
from backend import connect

ROW = [("fields", ">i2"), ("id_bytes", ">i4"), ("id", ">i8"), ("cluster_bytes", ">i4"), ("cluster", ">i4")]


def export_fit_and_load(database: str, dimensions: int, k: int, client: str, repeats: int) -> float:
    """The time in seconds to replace the table `loaded`, with binary COPY both ways."""
    from sklearn.cluster import KMeans

    def run_job(seed: int) -> None:
        labels = (
            KMeans(k, random_state=seed)
            .fit(tables.export_points(database, "points", dimensions, client))
            .labels_
        )
        rows = np.zeros(len(labels), ROW)
        rows["fields"], rows["id_bytes"], rows["cluster_bytes"] = 2, 8, 4
        rows["id"], rows["cluster"] = np.arange(len(labels)), labels
        data = tables.HEADER + rows.tobytes() + tables.TRAILER
        with connect(database) as connection, connection.transaction():
            connection.execute(
                "DROP TABLE IF EXISTS loaded; CREATE TABLE loaded (id bigint, cluster integer)"
            )
            with connection.cursor().copy("COPY loaded FROM STDIN (FORMAT binary)") as copy:
                for first in range(0, len(data), tables.BYTES_PER_WRITE):
                    copy.write(data[first : first + tables.BYTES_PER_WRITE])
            connection.execute("ALTER TABLE loaded ADD PRIMARY KEY (id)")

    return timing.measure_median(run_job, repeats).seconds
