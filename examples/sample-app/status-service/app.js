import express from 'express';
import incidents from './incidents.js';

export const app = express();

app.use(express.json());
app.use('/status/incidents', incidents);
