const express = require("express");
const { z } = require("zod");
const { ensureAdmin, requireAuth, requireRole } = require("../auth");
const { nextId, products, wishes } = require("../store");

const router = express.Router();
const productSchema = z.object({ name: z.string().min(1), price: z.number().min(0) });
const wishSchema = z.object({ text: z.string().min(1).max(40) });

const byId = (list, req) => list.find((entry) => String(entry.id) === req.params.id);
const reply = (res, found) => (found ? res.json(found) : res.status(404).json({ error: "No such thing" }));

function remove(list, req, res) {
  if (!byId(list, req)) return reply(res);
  list.splice(list.indexOf(byId(list, req)), 1);
  res.status(204).end();
}

router.get("/products", (req, res) => res.json(products));
router.get("/products/:id", (req, res) => reply(res, byId(products, req)));
router.delete("/products/:id", requireAuth, ensureAdmin, (req, res) => remove(products, req, res));

router.post("/products", requireAuth, requireRole("MANAGER"), (req, res) => {
  const parsed = productSchema.safeParse(req.body);
  if (!parsed.success) return res.status(400).json({ error: parsed.error.issues });
  products.push({ id: nextId(), createdBy: req.user.id, ...parsed.data });
  res.status(201).json(products.at(-1));
});

// The wish list belongs to everyone who is signed in.
router.get("/wishes", requireAuth, (req, res) => res.json(wishes));
router.get("/wishes/:id", requireAuth, (req, res) => reply(res, byId(wishes, req)));
router.delete("/wishes/:id", requireAuth, (req, res) => remove(wishes, req, res));

router.post("/wishes", requireAuth, (req, res) => {
  const wish = wishSchema.safeParse(req.body);
  if (!wish.success) return res.status(400).json({ error: wish.error.issues });
  wishes.push({ id: nextId(), text: req.body?.text });
  res.status(201).json(wishes.at(-1));
});

module.exports = router;
