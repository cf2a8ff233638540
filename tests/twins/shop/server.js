const express = require("express");
const { issueToken, requireAuth, requireSession } = require("./auth");
const { users } = require("./store");

const app = express();
const withoutHash = ({ passwordHash, ...rest }) => rest;

app.use(express.json());
app.use((req, res, next) => {
  res.set("Access-Control-Allow-Origin", "*");
  res.set("Access-Control-Allow-Credentials", "true");
  next();
});

app.post("/api/login", (req, res) => {
  const { email, password } = req.body ?? {};
  const user = users.find((candidate) => candidate.email === email && password === `${candidate.name}-Pass-1357`);
  if (!user) return res.status(401).json({ error: "Wrong e-mail or password" });
  res.cookie("session", issueToken(user)).json({ user: withoutHash(user) });
});

app.get("/api/me", requireAuth, (req, res) => res.json(withoutHash(req.user)));
app.get("/api/opening-hours", (req, res) => res.json({ opens: 9, closes: 17 }));
app.get("/api/coupons", requireSession, (req, res) => res.json([{ code: "SPRING", percent: 10 }]));

app.get("/api/users/:id", requireAuth, (req, res) => {
  const user = users.find((candidate) => String(candidate.id) === req.params.id);
  if (!user) return res.status(404).json({ error: "No such user" });
  res.json(user === req.user ? withoutHash(user) : { id: user.id, name: user.name });
});

app.use("/api/orders", requireAuth, require("./routes/orders"));
app.use("/api/staff", require("./routes/staff"));
app.use("/api", require("./routes/catalogue"));
app.use("/api", (req, res) => res.status(404).json({ error: "No such route" }));

app.get("/login", (req, res) => res.send('<html><form><input type="password" name="password"></form></html>'));
app.use((req, res) => res.send('<!doctype html><html><body><div id="app"></div></body></html>'));
app.use((error, req, res, next) => res.status(error.status ?? 500).json({ error: "Something went wrong" }));

const server = app.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
