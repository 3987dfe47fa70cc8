
DROP PROCEDURE pg_temp.extend_signature;
