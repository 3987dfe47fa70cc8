"""Queries over a table `t` with the key `id`, the true cluster `g`, and features."""

from backend import Connection, fetch_scalar


def prepare_session(session: Connection) -> None:
    session.execute(
        """SET client_min_messages = warning;
           SELECT setseed(0.2);
           CREATE FUNCTION pg_temp.draw_normal() RETURNS float8 LANGUAGE sql
           AS 'SELECT sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random())'"""
    )


def fit_model(session: Connection, method: str) -> str:
    return str(fetch_scalar(session, f"SELECT cluster.fit_from('t', cluster.{method}, exclude => '{{g}}')"))


def compute_adjusted_rand(session: Connection, method: str) -> float:
    query = f"""SELECT (cluster.agreement(g, cluster)).adjusted_rand
                FROM cluster.assign('t', cluster.{method}, exclude => '{{g}}') JOIN t USING (id)"""
    return float(fetch_scalar(session, query))


def get_factors(session: Connection, method: str) -> dict[str, float]:
    saved = fetch_scalar(session, "SELECT %s::cluster.model::jsonb", fit_model(session, method))
    return {feature["name"]: feature["factor"] for feature in saved["features"]}
