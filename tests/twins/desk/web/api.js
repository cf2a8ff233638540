export const listTickets = () => fetch("/api/tickets");
export const readTicket = (id) => fetch(`/api/tickets/${id}`);
export const deleteTicket = (id) => fetch(`/api/tickets/${id}`, { method: "DELETE" });
export const readQuota = () => fetch("/api/quota");
