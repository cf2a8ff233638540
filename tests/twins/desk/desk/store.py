import itertools

HASH = "$2b$12$" + "k3Jd8sLq0Zx7" * 4 + "Vb5Nc"

users = {
    number: {"id": number, "name": name, "email": f"{name}@example.test", "role": role, "password_hash": HASH}
    for number, (name, role) in enumerate(
        [("ada", "admin"), ("max", "manager"), ("cleo", "customer"), ("carl", "customer")], start=1
    )
}
tickets = {
    number: {"id": number, "subject": f"Printer {number} is jammed", "priority": 2, "owner_id": 3 + number % 2}
    for number in range(11, 25)
}
notes = {ticket_id: [{"id": ticket_id + 100, "text": f"Called about {ticket_id}"}] for ticket_id in tickets}
invoices = {31: {"id": 31, "total": 120}, 32: {"id": 32, "total": 75}}
invoice_owners = {31: 3, 32: 4}
articles = {
    41: {"id": 41, "title": "Resetting a printer", "author_id": 3},
    42: {"id": 42, "title": "Choosing paper", "author_id": 4},
}
boards = {
    51: {"id": 51, "name": "Office move", "owner_id": 3, "shared_with": [4]},
    52: {"id": 52, "name": "Opening hours", "owner_id": 4, "visibility": "public"},
}
ids = itertools.count(1000)
