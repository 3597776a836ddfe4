-- What `shopcorpus sql` offers. The schema `stored` holds each table's current rows.

CREATE VIEW dialogues AS FROM stored.dialogues;

CREATE VIEW turns AS
SELECT dialogue_id, position, turn.role, turn.content AS text, turn.time, turn.automated,
       turn.calls, turn.media, turn.stand_ins, turn.thought, turn.model, turn.flag,
       turn.scores, turn.rejected
FROM (
    SELECT dialogue_id, generate_subscripts(list, 1) - 1 AS position, unnest(list) AS turn
    FROM (
        SELECT id AS dialogue_id, from_json(messages, '[{
            "role": "VARCHAR", "content": "VARCHAR", "time": "TIMESTAMPTZ", "automated": "VARCHAR",
            "calls": "JSON", "media": "JSON", "stand_ins": "JSON", "thought": "VARCHAR",
            "model": "VARCHAR", "flag": "VARCHAR", "scores": "JSON", "rejected": "JSON"
        }]') AS list
        FROM stored.dialogues
    )
);

CREATE VIEW products AS SELECT * EXCLUDE (variants) FROM stored.products;

CREATE VIEW variants AS
SELECT variant.id, product_id, variant.source_id, variant.sku,
       coalesce(variant.options, '{}') AS options, variant.price_minor, variant.currency,
       variant.stock, variant.available
FROM (
    SELECT id AS product_id, unnest(from_json(variants, '[{
        "id": "VARCHAR", "source_id": "VARCHAR", "sku": "VARCHAR", "options": "JSON",
        "price_minor": "BIGINT", "currency": "VARCHAR", "stock": "BIGINT", "available": "BOOLEAN"
    }]')) AS variant
    FROM stored.products
);

CREATE VIEW documents AS FROM stored.documents WHERE valid_to IS NULL;

CREATE VIEW superseded_documents AS FROM stored.documents WHERE valid_to IS NOT NULL;

CREATE VIEW customers AS FROM stored.customers;

CREATE VIEW orders AS SELECT * EXCLUDE (lines) FROM stored.orders;

CREATE VIEW order_lines AS
SELECT order_id, position, item.*, currency
FROM (
    SELECT order_id, currency, generate_subscripts(list, 1) - 1 AS position, unnest(list) AS item
    FROM (
        SELECT id AS order_id, currency, from_json(lines, '[{
            "title": "VARCHAR", "quantity": "BIGINT", "price_minor": "BIGINT", "options": "JSON",
            "sku": "VARCHAR", "product_source_id": "VARCHAR", "variant_source_id": "VARCHAR"
        }]') AS list
        FROM stored.orders
    )
);

CREATE VIEW shipments AS FROM stored.shipments;

CREATE VIEW labels AS FROM stored.labels;

CREATE VIEW problems AS SELECT * EXCLUDE (source, line) FROM stored.problems;

-- A bot's prompt and tools are stored once, and put back here. Its rows' messages begin with the
-- 29 characters [{"role":"system","content":" and the prompt goes after those.
CREATE MACRO of_bot(path) AS (SELECT value -> path FROM stored.recipe WHERE id = 'bot')::VARCHAR;

CREATE MACRO whole_messages(bot, messages) AS
CASE WHEN bot <> '' THEN messages[:29] || of_bot('prompt')[2:-2] || messages[30:] ELSE messages END;

CREATE MACRO whole_tools(bot, tools) AS
CASE WHEN bot <> '' THEN coalesce(of_bot('tools'), '[]') ELSE tools END;

CREATE VIEW examples AS
SELECT * REPLACE (whole_messages(bot, messages) AS messages, whole_tools(bot, tools) AS tools)
FROM stored.examples;

CREATE VIEW pairs AS
SELECT * EXCLUDE (source, line)
    REPLACE (whole_messages(bot, messages) AS messages, whole_tools(bot, tools) AS tools)
FROM stored.pairs;

-- Earlier releases stored what a row said.
CREATE VIEW rejects AS
SELECT * REPLACE (shown_reason(stage, reason) AS reason, shown_text(stage, text) AS text)
FROM (FROM stored.ingest_rejects UNION ALL FROM stored.build_rejects);
