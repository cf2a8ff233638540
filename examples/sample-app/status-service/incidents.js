import { Router } from 'express';

const router = Router();
const incidents = new Map();

function requireAuth(req, res, next) {
  const token = process.env.STATUS_TOKEN;
  if (!token || req.get('Authorization') !== `Bearer ${token}`) {
    return res.status(401).json({ error: 'Not authenticated' });
  }
  next();
}

router.get('/', (req, res) => res.json([...incidents.values()]));

router.get('/:incidentId', (req, res) => {
  const incident = incidents.get(req.params.incidentId);
  return incident ? res.json(incident) : res.sendStatus(404);
});

router.post('/', requireAuth, (req, res) => {
  const { title, severity } = req.body;
  const incident = { id: crypto.randomUUID(), title, severity };
  incidents.set(incident.id, incident);
  res.status(201).json(incident);
});

export default router;
