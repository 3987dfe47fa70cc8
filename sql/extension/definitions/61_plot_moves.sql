
CREATE OR REPLACE FUNCTION cluster.plot_moves(target text) RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_plot_moves' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION cluster.plot_moves(text)
    IS 'the rows that the last refresh of a target moved between clusters, as SVG';

CREATE OR REPLACE FUNCTION cluster.plot_moves(target text, from_run bigint, to_run bigint) RETURNS text
    AS 'MODULE_PATHNAME', 'pgc_plot_moves' LANGUAGE c STABLE STRICT;
COMMENT ON FUNCTION cluster.plot_moves(text, bigint, bigint)
    IS 'the rows that changed cluster between two runs, as SVG';
