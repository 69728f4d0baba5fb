"""Does the jobs of the shards that this pod holds. Load schema.sql first; needs psycopg2 and --shards 12."""
import contextlib, http.client, json, os, sys, time, urllib.parse

import psycopg2

SIDECAR = urllib.parse.urlsplit(os.environ.get("SIDECAR_URL", "http://localhost:4040")).netloc
JOB_SECONDS = 0.1


def ask(path):
    """The sidecar's answer, or None unless it is a 200."""
    with contextlib.closing(http.client.HTTPConnection(SIDECAR, timeout=1)) as connection:
        connection.request("GET", path)
        response = connection.getresponse()
        return json.load(response) if response.status == 200 else None


def do_next_job(cursor, shard):
    """Returns whether it did one."""
    gate = ask(f"/v1/leader?shard={shard}&for=1s")  # Longer than a job takes.
    if gate is None:
        return False
    cursor.execute("SELECT min(id) FROM jobs WHERE shard = %s AND done_at IS NULL", [shard])
    (job,) = cursor.fetchone()
    if job is None:
        return False
    print(f"start job {job} of shard {shard}", flush=True)
    time.sleep(JOB_SECONDS)  # Your work goes here. If it stalls, the token stops the write.
    cursor.execute("UPDATE jobs SET done_at = now(), token = %s WHERE id = %s", [gate["token"], job])
    print(f"done job {job}", flush=True)
    return True


def work(database):
    database.autocommit = True  # A worker frozen inside a transaction would keep a fence locked.
    cursor = database.cursor()
    while True:
        held = (ask("/v1/shards") or {}).get("held", [])
        done = [do_next_job(cursor, each["shard"]) for each in held]  # One of each, so that none starves.
        if not any(done):
            time.sleep(0.5)


while True:
    try:
        with contextlib.closing(psycopg2.connect(os.environ["DATABASE_URL"])) as database:
            work(database)
    except psycopg2.Error as error:
        print(f"write failed: {error}", file=sys.stderr)
    except (OSError, http.client.HTTPException) as error:
        print(f"no answer from the sidecar: {error}", file=sys.stderr)
    time.sleep(1)
