-- The ingested tables, as their suites see them. Each query follows the name of its suite.

-- dialogues
SELECT id, source, line, source_id, customer_id, brand, channel, rating, reward,
       date_diff('day', started_at, now()) AS age_days,
       len(roles) AS messages,
       len(list_filter(roles, lambda role: role = 'user')) AS customer_messages,
       len(list_filter(roles, lambda role: role = 'assistant')) AS agent_messages,
       count(customer_id) OVER (PARTITION BY customer_id) AS customer_dialogues,
       customer_dialogues / count(*) OVER () AS customer_share
FROM (SELECT * EXCLUDE (messages, people), messages ->> '$[*].role' AS roles FROM dialogues)
ORDER BY id;

-- products
SELECT id, source, line, source_id, title, brand, categories[1] AS category, published,
       length(description) AS description_characters, len(images) AS images,
       count(*) OVER (PARTITION BY lower(title), published) - 1 AS namesakes
FROM products
ORDER BY id;

-- variants
SELECT v.id, p.source, p.line, product_id, nullif(sku, '') AS sku, price_minor, currency, stock,
       available, published,
       price_minor / median(nullif(price_minor, 0)) OVER (PARTITION BY currency) AS price_ratio
FROM variants v JOIN products p ON p.id = product_id
ORDER BY v.id;

-- orders
WITH items AS (
    SELECT order_id, sum(quantity::DOUBLE) AS units,
           sum(quantity::DOUBLE * price_minor) AS subtotal_minor,
           count(*) FILTER (p.source_id IS NULL) AS unknown_lines
    FROM order_lines
    LEFT JOIN (SELECT DISTINCT source_id FROM products) p ON p.source_id = product_source_id
    GROUP BY order_id
), moved AS (
    SELECT id, from_json(payments, '[{"kind": "VARCHAR", "amount_minor": "DOUBLE"}]') AS payments
    FROM orders
)
SELECT id, source, line, source_id, customer_id, status, currency,
       date_diff('day', placed_at, now()) AS age_days,
       coalesce(units, 0) AS units, subtotal_minor,
       CASE WHEN EXISTS (FROM products) THEN unknown_lines END AS unknown_lines,
       list_sum([p.amount_minor FOR p IN moved.payments IF p.kind = 'payment'] || [0]) AS paid_minor,
       list_sum([p.amount_minor FOR p IN moved.payments IF p.kind = 'refund'] || [0]) AS refunded_minor
FROM orders JOIN moved USING (id) LEFT JOIN items ON order_id = id
ORDER BY id;

-- documents
SELECT id, source, line, title, text FROM documents ORDER BY id;
