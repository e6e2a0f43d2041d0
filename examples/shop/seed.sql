-- Made-up raw tables. The statements run as they are on every engine.
CREATE TABLE raw_customers (id INTEGER, name VARCHAR(40), signed_up_on DATE);
CREATE TABLE raw_orders (id INTEGER, customer_id INTEGER, ordered_on DATE, status VARCHAR(20));
CREATE TABLE raw_payments (id INTEGER, order_id INTEGER, method VARCHAR(20), cents INTEGER);

INSERT INTO raw_customers VALUES
  (1, 'Corner Bakery', date('2026-02-10')),
  (2, 'Harbour Café', date('2026-02-21')),
  (3, 'Mill Lane Books', date('2026-03-01')),
  (4, 'North Garage', date('2026-03-01')),
  (5, 'Orchard School', date('2026-03-02')),
  (6, 'Station Kiosk', date('2026-03-03'));

INSERT INTO raw_orders VALUES
  (101, 1, date('2026-02-27'), 'delivered'),
  (102, 2, date('2026-02-28'), 'returned'),
  (103, 1, date('2026-03-01'), 'delivered'),
  (104, 3, date('2026-03-01'), 'delivered'),
  (105, 2, date('2026-03-02'), 'shipped'),
  (106, 5, date('2026-03-02'), 'shipped'),
  (107, 1, date('2026-03-03'), 'placed'),
  (108, 6, date('2026-03-03'), 'placed');

INSERT INTO raw_payments VALUES
  (1, 101, 'card', 1250),
  (2, 102, 'transfer', 4000),
  (3, 102, 'transfer', -4000),
  (4, 103, 'card', 1899),
  (5, 103, 'voucher', 500),
  (6, 104, 'voucher', 725),
  (7, 105, 'card', 310),
  (8, 105, 'card', 2690),
  (9, 106, 'transfer', 15075),
  (10, 107, 'card', 999);
