import axios from 'axios';

export const API_URL = 'http://127.0.0.1:8077/api';

export const http = axios.create({ baseURL: API_URL });

export async function login(email, password) {
  const { data } = await http.post('/auth/login', { email, password });
  http.defaults.headers.common.Authorization = `Bearer ${data.access_token}`;
}
