from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from . import auth, decoys, office, tickets

app = FastAPI(debug=False)
app.add_middleware(CORSMiddleware, allow_origins=["https://desk.example.test"], allow_credentials=True)
app.include_router(auth.router)
app.include_router(tickets.router)
app.include_router(office.router)
app.include_router(decoys.router)
