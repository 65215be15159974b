-- The payments graph for DuckDB. It reads the generator's tables, and keeps payments in time order.

CREATE TABLE account AS FROM Account_nodes;

CREATE TABLE payment AS SELECT src AS payer, dst AS payee, * EXCLUDE (src, dst) FROM Account_PAID_Account;

-- We index a property when a query first looks it up. Indexes on payer and payee gain DuckDB little.
CREATE INDEX payment_reference ON payment (reference);
