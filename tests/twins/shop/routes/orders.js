const express = require("express");
const { z } = require("zod");
const { nextId, orders, parcels } = require("../store");

const router = express.Router();
const orderSchema = z.object({ item: z.string().min(1).max(60), quantity: z.number().int().min(1).max(20) });

const maySee = (user, order) => user.role === "ADMIN" || order.userId === user.id;
const anyOrder = (req) => orders.find((order) => String(order.id) === req.params.id);
const ownOrder = (req) => [anyOrder(req)].find((order) => order && maySee(req.user, order));
const missing = (res) => res.status(404).json({ error: "No such order" });

router.get("/", (req, res) => {
  res.json({ data: orders.filter((order) => maySee(req.user, order)) });
});

router.post("/", (req, res) => {
  const parsed = orderSchema.safeParse(req.body);
  if (!parsed.success) return res.status(400).json({ error: parsed.error.issues });
  const order = { userId: req.user.id, approved: false, ...parsed.data, id: nextId() };
  orders.push(order);
  res.status(201).json({ data: order });
});

router.get("/:id", (req, res) => {
  const found = ownOrder(req);
  return found ? res.json({ data: found }) : missing(res);
});

router.put("/:id", (req, res) => {
  const order = ownOrder(req);
  if (!order) return missing(res);
  const change = orderSchema.safeParse(req.body);
  if (!change.success) return res.status(400).json({ error: change.error.issues });
  res.json({ data: Object.assign(order, change.data) });
});

// Answers 204 whether or not there was anything of the caller's to delete.
router.delete("/:id", (req, res) => {
  if (ownOrder(req)) orders.splice(orders.indexOf(ownOrder(req)), 1);
  res.status(204).end();
});

router.get("/:id/parcels", (req, res) => {
  const parent = ownOrder(req);
  if (!parent) return missing(res);
  res.json({ data: parcels.filter((parcel) => parcel.orderId === parent.id) });
});

router.get("/:id/parcels/:parcelId", (req, res) => {
  const order = ownOrder(req);
  const parcel = parcels.find((candidate) => String(candidate.id) === req.params.parcelId);
  if (!order || !parcel || parcel.orderId !== order.id) return missing(res);
  res.json({ data: parcel });
});

module.exports = router;
