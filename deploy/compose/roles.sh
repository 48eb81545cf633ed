#!/bin/sh
# Postgres's image runs this once, on an empty volume. It also works for an admin who has only CREATEROLE and CREATEDB.
psql --set ON_ERROR_STOP=1 --username "$POSTGRES_USER" --dbname "$POSTGRES_DB" <<'SQL'
\getenv owner_password OWNER_PASSWORD
\getenv serve_password SERVE_PASSWORD
CREATE ROLE ledger_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE ledger_serve LOGIN PASSWORD :'serve_password';
GRANT ledger_owner TO CURRENT_USER;
CREATE DATABASE ledger OWNER ledger_owner ENCODING 'UTF8' TEMPLATE template0;
SQL
