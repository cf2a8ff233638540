import { http } from './http.js';

export const listTickets = (status) => http.get('/tickets', { params: { status } });

export const openTicket = (subject, description) => http.post('/tickets', { subject, description });

export const readTicket = (ticketId) => http.get(`/tickets/${ticketId}`);

export const closeTicket = (ticketId) => http.patch(`/tickets/${ticketId}`, { status: 'closed' });

export const addComment = (ticketId, text) =>
  http({ method: 'post', url: `/tickets/${ticketId}/comments`, data: { text } });

// Planted fault (client-server-drift): the server has no such route.
export const readHistory = (ticketId) => http.get(`/tickets/${ticketId}/history`);
