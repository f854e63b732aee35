"""What people write today: gensim behind FastAPI. `PEER` names the saved vectors."""

import os

from fastapi import FastAPI
from gensim.models import KeyedVectors

vectors = KeyedVectors.load(os.environ["PEER"], mmap="r")
vectors.fill_norms()
app = FastAPI()


@app.get("/threaded")
def threaded(word: str, k: int = 10):
    found = vectors.most_similar(word, topn=k)
    return {"neighbors": [{"word": word, "score": score} for word, score in found]}


@app.get("/blocking")
async def blocking(word: str, k: int = 10):
    return threaded(word, k)
