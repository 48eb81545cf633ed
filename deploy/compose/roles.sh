#!/bin/sh
# Postgres's image runs this once, on an empty volume.
psql --set ON_ERROR_STOP=1 --username "$POSTGRES_USER" --dbname "$POSTGRES_DB" <<'SQL'
\getenv owner_password OWNER_PASSWORD
\getenv serve_password SERVE_PASSWORD
CREATE ROLE ledger_owner LOGIN PASSWORD :'owner_password';
CREATE ROLE ledger_serve LOGIN PASSWORD :'serve_password';
CREATE DATABASE ledger OWNER ledger_owner;
SQL
