import { API_URL } from './http.js';

export async function searchArticles(search) {
  const response = await fetch(`${API_URL}/articles?search=${encodeURIComponent(search)}`);
  return response.json();
}

export async function readArticle(articleId) {
  const response = await fetch(API_URL + '/articles/' + articleId);
  return response.json();
}

export async function publishArticle(token, title, content) {
  const response = await fetch(`${API_URL}/articles`, {
    method: 'POST',
    headers: { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' },
    body: JSON.stringify({ title, content }),
  });
  return response.json();
}
