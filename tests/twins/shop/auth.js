const crypto = require("node:crypto");
const { users } = require("./store");

const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const sign = (text) => crypto.createHmac("sha256", "shop key").update(text).digest("base64url");

function issueToken(user) {
  const text = `${encode({ alg: "HS256", typ: "JWT" })}.${encode({ sub: user.id })}`;
  return `${text}.${sign(text)}`;
}

function userOf(req) {
  const token = (req.headers.authorization || req.headers.cookie || "").replace(/^(Bearer |session=)/, "");
  const [header, payload, signature] = token.split(".");
  try {
    if (signature !== sign(`${header}.${payload}`)) return undefined;
    return users.find((user) => user.id === JSON.parse(Buffer.from(payload, "base64url")).sub);
  } catch {
    return undefined;
  }
}

function requireAuth(req, res, next) {
  req.user = userOf(req);
  if (!req.user) return res.status(401).json({ error: "Sign in first" });
  next();
}

function requireSession(req, res, next) {
  if (!userOf(req)) return res.redirect("/login");
  next();
}

const LEVELS = ["CUSTOMER", "MANAGER", "ADMIN"];

const requireRole = (role) => (req, res, next) => {
  if (LEVELS.indexOf(req.user.role) < LEVELS.indexOf(role)) return res.status(403).json({ error: "Forbidden" });
  next();
};

function requireAdmin(req, res, next) {
  if (req.user.role !== "ADMIN") return res.json({ success: false, error: "Admins only" });
  next();
}

function ensureAdmin(req, res, next) {
  if (req.user.role !== "ADMIN") return res.status(403).json({ error: "Admins only" });
  next();
}

module.exports = { issueToken, requireAuth, requireSession, requireRole, requireAdmin, ensureAdmin };
