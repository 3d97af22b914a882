"""What each tab opens with."""

TEXT = "重庆人和药店开业了，张伟从上海赶来参加。"
LEXICON = "人和药店 ORG"

QUESTION = "What are the titles of the books by authors from Portugal?"
TABLES = {
    "authors": "id,name,country\n1,José Saramago,Portugal\n2,Tove Jansson,Finland\n3,Fernando Pessoa,Portugal\n",
    "books": "id,title,year,author_id\n1,Blindness,1995,1\n2,The Summer Book,1972,2\n3,Message,1934,3\n",
}

QUERY = "What is the limit for a PO?"
PASSAGES = """\
The speed limit in the car park is 10 km/h.
There is no limit on sick days.
A purchase order may be for up to $5,000.
Travel costs are refunded within two weeks."""
GLOSSARY = "PO, purchase order\nPTO, paid time off"

KEYWORDS = "dog, garden"
