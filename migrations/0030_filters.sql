-- What filters use to look inside users' JSON. None of these raises, whatever a document holds.

-- The value at a path, as text. An object or a list gives its JSON, with escapes resolved so that it can be searched.
-- It reads `json` and not `jsonb`, which refuses numbers such as 1e999999.
CREATE FUNCTION json_text(document bytea, path text[]) RETURNS text IMMUTABLE STRICT LANGUAGE plpgsql COST 500 AS $$
DECLARE
    source text := convert_from(document, 'UTF8');
    value json;
BEGIN
    IF strpos(source, '\u0000') > 0 OR strpos(source, '\ud') > 0 OR strpos(source, '\uD') > 0 THEN
        -- Text cannot hold NUL or half a surrogate pair, and one anywhere would fail the whole document.
        source := regexp_replace(replace(source, '\\', '\u005c'),
            '\\u0000|\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)\\ud[c-f]..', '\\ufffd', 'gi');
    END IF;
    IF strpos(source, '\') = 0 THEN RETURN source::json #>> path; END IF;
    value := source::json #> path;
    IF json_typeof(value) NOT IN ('object', 'array') THEN RETURN value #>> '{}'; END IF;
    RETURN (
        SELECT string_agg(coalesce('"' || (piece[1]::json #>> '{}') || '"', piece[2]), '')
        FROM regexp_matches(replace(replace(value::text, '\\', '\u005c'), '\"', '\u0022'), '("[^"]*")|([^"]+)', 'g') AS piece
    );
END $$;

CREATE FUNCTION number_or_null(value text) RETURNS numeric IMMUTABLE STRICT LANGUAGE plpgsql AS $$
BEGIN
    IF length(value) > 1000 OR value !~ '^-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?$' THEN RETURN NULL; END IF;
    RETURN value::numeric;
END $$;

CREATE FUNCTION instant_or_null(value text) RETURNS timestamptz IMMUTABLE STRICT LANGUAGE plpgsql
SET timezone = 'UTC' AS $$
BEGIN
    IF value !~ '^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:.]{5,20}(Z|[+-][0-9:]{2,5})?)?$' THEN RETURN NULL; END IF;
    BEGIN
        RETURN value::timestamptz;
    EXCEPTION WHEN data_exception THEN
        RETURN NULL;
    END;
END $$;
