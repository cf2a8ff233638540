import axios from "axios";

const api = axios.create({ baseURL: "/api" });

export const listOrders = () => api.get("/orders");
export const listParcels = (id) => api.get(`/orders/${id}/parcels`);
export const placeOrder = (order) => api.post("/orders", order);
export const listProducts = () => api.get("/products");
