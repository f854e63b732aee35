from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.harness import install, model_of, problem, serving, until

NOTES = "/collections/notes"


def write(server, **texts):
    documents = [
        {"id": key, "text": text, "metadata": {"size": len(text)}} for key, text in texts.items()
    ]
    response = server.post(f"{NOTES}/documents", json={"documents": documents})
    assert response.is_success, response.text
    return response.json()


def search(server, text, **options):
    answer = server.post(f"{NOTES}/search", json={"text": text} | options).json()
    return answer["model"], [each["id"] for each in answer["documents"]]


def test_a_collection_is_durable_tied_to_its_version_and_moved_by_a_job(tmp_path):
    # In version 1, cat is near dog; in version 2, near car.
    words = ["cat", "dog", "car"]
    install(tmp_path, "default", model_of(np.array([[1, 0], [1, 0.1], [0, 1]]), words))
    install(tmp_path, "default", model_of(np.array([[1, 0], [0, 1], [1, 0.1]]), words))
    with serving(tmp_path, command="api") as server:
        for _ in range(2):
            made = server.put(NOTES, json={"model": "default@1", "weighting": "mean"})
            assert made.json()["documents"] == 0 and search(server, "cat") == ("default@1", [])
        assert "/embed" in problem(server.put(NOTES, json={"weighting": "sif"}), 409, "conflict")
        assert write(server, a="Dog!", b="a car", c="yak", d="cat")["unknown"] == ["c"]
        assert search(server, "cat") == ("default@1", ["d", "a", "b"])
        assert search(server, "cat", where={"size": {"gt": 3}}, k=1)[1] == ["a"]
        assert (
            server.post(f"{NOTES}/documents/delete", json={"ids": ["d", "d", "x"]}).json()[
                "deleted"
            ]
            == 1
        )
        write(server, c="dog car")
        twice = {"documents": [{"id": 1, "text": "cat"}, {"id": "1", "text": "dog"}]}
        assert "twice" in problem(
            server.post(f"{NOTES}/documents", json=twice), 422, "invalid_parameter"
        )
        assert "no word" in problem(
            server.post(f"{NOTES}/search", json={"text": "yak"}), 422, "invalid_parameter"
        )
        assert "notes" in problem(server.delete("/models/default@1"), 409, "conflict")
        job = server.post(f"{NOTES}/embed", json={}).json()
        write(server, e="car car cat")  # after the job was asked for
        assert search(server, "cat") == ("default@1", ["a", "c", "e", "b"])
        server.process.kill()
    with serving(tmp_path) as server:
        assert server.job_when(job, lambda now: now["ended_at"])["result"]["searchable"] == 4
        assert search(server, "cat") == ("default@2", ["e", "b", "c", "a"])
        assert server.delete("/models/default@1").status_code == 204
        server.post(f"{NOTES}/documents/delete", json={"ids": ["e"]})
        write(server, d="cat")
        assert search(server, "cat", k=2)[1] == ["d", "b"]
        listed = server.get(f"{NOTES}/documents?limit=2&offset=1").json()["documents"]
        assert listed == server.get(f"{NOTES}/documents?id=b&id=e&id=c").json()["documents"]
        assert listed[0] == {"id": "b", "text": "a car", "metadata": {"size": 5}}

        # Many changes are folded into a snapshot without being asked.
        write(server, **{f"n{i}": "dog" for i in range(20_001)})
        until(lambda: len(server.get("/jobs?status=succeeded").json()["jobs"]) == 4)
        assert search(server, "cat", k=2)[1] == ["d", "b"]
        assert server.get(NOTES).json()["documents"] == 20_005
        until(lambda: len(list((server.data / "derived").iterdir())) == 1, seconds=10)
        assert server.delete(NOTES).status_code == 204
        problem(server.get(NOTES), 404, "not_found")
        assert not list((server.data / "derived").iterdir())


def test_a_search_sees_one_moment_while_a_document_is_rewritten(tmp_path):
    install(tmp_path, "default", model := model_of(np.eye(3), ["cat", "dog", "car"]))
    with serving(tmp_path, command="api") as server, ThreadPoolExecutor(3) as pool:
        server.put(NOTES, json={"weighting": "mean"})
        write(server, a="dog", b="cat dog")
        writing = pool.submit(lambda: [write(server, a="dog" + "!" * i) for i in range(100)])

        def keep_searching(_):
            while not writing.done():
                assert search(server, "dog", k=1)[1] == ["a"]

        list(pool.map(keep_searching, range(2)))
        writing.result()
        install(tmp_path, "default", model)
        assert server.put(NOTES, json={"weighting": "mean"}).json()["model"] == "default@1"
        assert search(server, "dog", where={"never": True})[1] == []
        many = [{"id": i, "text": "dog", "metadata": {f"tag{i}": True}} for i in range(200)]
        problem(server.post(f"{NOTES}/documents", json={"documents": many}), 413, "too_large")
        cut = b'{"documents": [{"id": "c", "text": "dog", "metadata": {"s": "\\ud800"}}]}'
        problem(server.post(f"{NOTES}/documents", content=cut), 422, "invalid_parameter")
        assert server.get(NOTES).json()["documents"] == 2
