const passwordHash = "$argon2id$v=19$m=65536,t=3,p=4$c2FsdHNhbHRzYWx0$aGFzaGhhc2hoYXNoaGFzaGhhc2g";
const user = (id, name, role) => ({ id, name, email: `${name}@example.test`, role, phone: `555-010${id}`, passwordHash });

let lastId = 1000;

module.exports = {
  nextId: () => ++lastId,
  users: [user(1, "ada", "ADMIN"), user(2, "max", "MANAGER"), user(3, "cleo", "CUSTOMER"), user(4, "carl", "CUSTOMER")],
  products: [
    { id: 11, name: "Kettle", price: 30, createdBy: 2 },
    { id: 12, name: "Teapot", price: 18, createdBy: 1 },
  ],
  orders: [
    { id: 21, userId: 3, item: "Kettle", quantity: 1, approved: false },
    { id: 22, userId: 4, item: "Teapot", quantity: 2, approved: false },
  ],
  parcels: [
    { id: 31, orderId: 21, address: "1 Mill Lane" },
    { id: 32, orderId: 22, address: "9 Quay Street" },
  ],
  wishes: [{ id: 41, text: "More teapots" }],
};
