const express = require("express");
const { requireAdmin, requireAuth, requireRole } = require("../auth");
const { orders, users } = require("../store");

const router = express.Router();

router.use(requireAuth);
router.get("/export", (req, res) => res.json(users.map(({ name, email }) => ({ name, email }))));
router.get("/sales", requireRole("MANAGER"), (req, res) => res.json({ orders: orders.length, best: "Kettle" }));
router.get("/payroll", requireAdmin, (req, res) => res.json([{ name: "max", salary: 52000 }]));
router.get("/rates", (req, res) => res.status(503).json({ error: "The bank is not answering" }));
router.get("/lookup", (req, res) => res.status(429).set("Retry-After", "3600").json({ error: "Slow down" }));

module.exports = router;
