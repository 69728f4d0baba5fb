-- For each shard, the greatest fencing token that has written so far.
CREATE TABLE fences (shard integer PRIMARY KEY, token bigint NOT NULL);

-- The jobs of one customer are in one shard, so they are done in order. 12 is the value of --shards.
CREATE TABLE jobs (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  customer integer NOT NULL CHECK (customer >= 0),
  shard integer GENERATED ALWAYS AS (customer % 12) STORED,
  done_at timestamptz,
  token bigint
);
CREATE INDEX ON jobs (shard, id) WHERE done_at IS NULL;

-- The shard's fence stays locked until the write commits, so no other writer slips in between.
CREATE FUNCTION check_fence() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO fences VALUES (OLD.shard, NEW.token)
    ON CONFLICT (shard) DO UPDATE SET token = NEW.token WHERE fences.token <= NEW.token;
  IF NOT FOUND THEN
    RAISE EXCEPTION 'stale fencing token % for shard %', NEW.token, OLD.shard;
  END IF;
  RETURN NEW;
END $$;

CREATE TRIGGER fenced BEFORE UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION check_fence();
