-- The example shop. To rebuild its database: sqlite3 shop.sqlite < shop.sql
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, city TEXT, email TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, category TEXT, price REAL);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER REFERENCES customers,
    product_id INTEGER REFERENCES products,
    quantity INTEGER,
    order_date DATE
);
INSERT INTO customers VALUES
    (1, 'Harbour Café', 'Lisbon', 'hello@harbour.example'),
    (2, 'O''Neil Books', 'Dublin', NULL),
    (3, 'North Studio', 'Oslo', 'post@north.example'),
    (4, 'Tram Bakery', 'Lisbon', NULL),
    (5, 'Quay Hostel', 'Dublin', 'desk@quay.example');
INSERT INTO products VALUES
    (1, 'Kettle', 'Kitchen', 35),
    (2, 'Espresso Machine', 'Kitchen', 1250),
    (3, 'Desk Lamp', 'Office', 48.5),
    (4, 'Bookcase', 'Furniture', 210),
    (5, 'Stool', 'Furniture', 60);
INSERT INTO orders VALUES
    (1, 1, 2, 1, '2023-11-20'),
    (2, 1, 5, 8, '2024-01-15'),
    (3, 2, 4, 6, '2024-03-02'),
    (4, 3, 3, 4, '2024-03-31'),
    (5, 4, 1, 2, '2024-12-31'),
    (6, 1, 1, 3, '2025-01-01');
