"""A notes API with thirteen guarded endpoints. FAULT breaks it: see guardproof.toml."""

import itertools
import os
import secrets
from typing import Annotated

from fastapi import Depends, FastAPI, Header, HTTPException
from pydantic import BaseModel

FAULT = os.environ.get("FAULT", "")
PASSWORDS = {"alice": "alice-example", "bob": "bob-example", "admin": "admin-example"}


class Login(BaseModel):
    user: str
    password: str


class Text(BaseModel):
    text: str


class Note(Text):
    id: int
    owner: str
    pinned: bool = False
    readers: list[str] = []


app = FastAPI()
ids = itertools.count(1)
tokens: dict[str, str] = {}
notes: dict[int, Note] = {}
profiles = {user: Text(text=f"The profile of {user}") for user in PASSWORDS}
board: dict[str, list[str]] = {"motd": [], "notices": []}


def current_user(authorization: Annotated[str, Header()] = "") -> str:
    user = tokens.get(authorization.removeprefix("Bearer "))
    if user is None:
        raise HTTPException(401, "Log in first")
    return user


User = Annotated[str, Depends(current_user)]


def require(user: str, allowed: str) -> None:
    if FAULT == "crash" and user != allowed:
        raise HTTPException(500)
    if user != allowed and FAULT != "no-check":
        raise HTTPException(403, "That is not yours")


def find(note_id: int) -> Note:
    if note_id not in notes:
        raise HTTPException(404)
    return notes[note_id]


def own_note(note_id: int, user: User) -> Note:
    require(user, find(note_id).owner)
    return find(note_id)


def own_name(name: str, user: User) -> str:
    if name not in PASSWORDS:
        raise HTTPException(404)
    require(user, name)
    return name


def admin(user: User) -> None:
    require(user, "admin")


OwnNote = Annotated[Note, Depends(own_note)]
OwnName = Annotated[str, Depends(own_name)]
FOR_ADMIN = [Depends(admin)]


@app.post("/token")
def log_in(login: Login) -> dict[str, str]:
    if PASSWORDS.get(login.user) != login.password:
        raise HTTPException(401, "Wrong password")
    token = secrets.token_urlsafe()
    tokens[token] = login.user
    return {"access_token": token}


@app.get("/me")
def me(user: User) -> str:
    return user


@app.get("/board")
def read_board() -> dict[str, list[str]]:
    return board


@app.post("/notes")
def add_note(body: Text, user: User) -> Note:
    note = Note(id=next(ids), owner=user, text=body.text)
    notes[note.id] = note
    return note


@app.get("/notes/{note_id}")
def read_note(note: OwnNote) -> Note:
    return note


@app.get("/notes/{note_id}/export")
def export_note(note_id: int, user: User) -> str:
    return (find(note_id) if FAULT == "open-export" else own_note(note_id, user)).text


@app.put("/notes/{note_id}")
def change_note(note: OwnNote, body: Text) -> None:
    note.text = body.text


@app.post("/notes/{note_id}/pin")
def pin_note(note: OwnNote) -> None:
    note.pinned = True


@app.post("/notes/{note_id}/readers")
def share_note(note: OwnNote, body: Text) -> None:
    note.readers.append(body.text)


@app.delete("/notes/{note_id}")
def delete_note(note_id: int, user: User) -> None:
    owner = find(note_id).owner
    if FAULT == "late-check":
        del notes[note_id]
    require(user, owner)
    notes.pop(note_id, None)


@app.get("/users/{name}/notes")
def list_notes(name: OwnName) -> list[Note]:
    return [note for note in notes.values() if note.owner == name]


@app.get("/users/{name}/profile")
def read_profile(name: OwnName) -> dict[str, str]:
    return {"email": f"{name}@example.invalid", "text": profiles[name].text}


@app.put("/users/{name}/profile")
def change_profile(name: OwnName, body: Text) -> None:
    profiles[name] = body


@app.get("/admin/users", dependencies=FOR_ADMIN)
def list_users() -> list[str]:
    return list(PASSWORDS)


@app.get("/admin/stats", dependencies=FOR_ADMIN)
def read_stats() -> dict[str, int]:
    return {"sessions": len(tokens)}


@app.put("/admin/motd", dependencies=FOR_ADMIN)
def set_motd(body: Text) -> None:
    board["motd"] = [body.text]


@app.post("/admin/notices", dependencies=FOR_ADMIN)
def add_notice(body: Text) -> None:
    board["notices"].append(body.text)
