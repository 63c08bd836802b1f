-- A recording with something for every view and finding. It starts in format 1, whose
-- rows are all plain, and ends in format 2. Nothing is deflated yet.
INSERT INTO capture (id, started_at_ns, hz, cpus, mode, host, kernel, title, wide, measured_sys,
    measured_waits, measured_faults) VALUES
    (1, 1700000000000000000, 100, 4, 'bpf', 'host', '6.1', 'python app.py', 0, 1, 1, 1);
INSERT INTO note (id, code, message) VALUES
    (1, 'no_lines', 'Something is missing.');
INSERT INTO container (id, name, cgroup) VALUES
    (1, 'web', '/docker/web');
INSERT INTO process (id, pid, ns_pid, command, container) VALUES
    (1, 10, 1, 'python app.py', 1), (2, 20, 20, 'node', 0);
INSERT INTO thread (id, process, tid, name) VALUES
    (1, 1, 10, 'main'), (2, 1, 11, 'worker'), (3, 2, 20, 'node');
INSERT INTO source (id, path, text) VALUES
    (1, '/app.py', '# coding: latin-1
@njit
def scale(a):
    for i in range(len(a)):
        for j in range(3):
            a[i] = half(a[i],
	                """é""")

def half(x): return x / 2
def main():
    while True:
        scale(np.ones(3))
        sleep(1)
'), (2, '/lib/gone.c', NULL);
INSERT INTO object (id, path) VALUES
    (1, '/lib/libc.so.6'), (2, '/lib/libgomp.so.1'), (3, '/lib/libm.so.6');
INSERT INTO function (id, name, signature, kind, role, object, source, first_line, version)
    VALUES
    (1, 'app.main', NULL, 1, 4, 0, 1, 10, 0),
    (2, 'app.scale', 'float64[::1]', 0, 1, 0, 1, 3, 0),
    (3, 'app.half', 'float64', 0, 1, 0, 1, 9, 1),
    (4, 'malloc', NULL, 2, 0, 1, 2, 1, 0),
    (5, 'numba.core.dispatcher.compile', NULL, 1, 3, 0, 0, 0, 0),
    (6, 'Dispatcher_call', NULL, 2, 2, 0, 0, 0, 0),
    (7, '_PyEval_EvalFrameDefault', NULL, 2, 4, 0, 0, 0, 0),
    (8, 'gomp_barrier_wait', NULL, 2, 6, 2, 0, 0, 0),
    (9, '__do_sys_read', NULL, 4, 0, 0, 0, 0, 0),
    (10, 'handle_mm_fault', NULL, 4, 0, 0, 0, 0, 0),
    (11, 'sin', NULL, 2, 0, 3, 0, 0, 0),
    (12, 'importlib._find_and_load', NULL, 1, 4, 0, 0, 0, 0),
    (13, 'ufunc_generic_fastcall', NULL, 2, 5, 0, 0, 0, 0),
    (14, 'JS:*f', NULL, 3, 5, 0, 2, 0, 0);
-- Two nested loops around a load, a division, a vector add and a store; then a call.
INSERT INTO code (id, function, address, bytes) VALUES
    (1, 2, 4096,
    x'31c031c9f20f1004c7f20f5ec1c5fd58c1f20f1104c7ffc175eaffc075e4e800000000c3');
INSERT INTO code_line (code, position, offset, depth, function, source, line) VALUES
    (1, 0, 0, 0, 2, 1, 4), (1, 1, 4, 0, 2, 1, 6), (1, 2, 9, 0, 2, 1, 6),
    (1, 3, 9, 1, 3, 1, 9), (1, 4, 22, 0, 2, 1, 5), (1, 5, 26, 0, 2, 1, 4);
INSERT INTO location (id, address, code) SELECT
    id, 0, 0 FROM function;
UPDATE location SET address = 4090 + 5 * id, code = 1 WHERE id IN (2, 3);
INSERT INTO location (id, address, code) VALUES
    (15, 13, 0);
INSERT INTO frame (location, depth, function, source, line, user, approximate) SELECT
    id, 0, id, source, first_line, 0, 0 FROM function WHERE id > 3;
INSERT INTO frame (location, depth, function, source, line, user, approximate) VALUES
    (1, 0, 1, 1, 12, 1, 0), (2, 0, 2, 1, 6, 1, 0), (3, 0, 2, 1, 6, 1, 0),
    (3, 1, 3, 1, 9, 1, 1), (15, 0, 1, 1, 13, 1, 0);
INSERT INTO stack_block (first_stack, data) VALUES
    (1, x'0301060203010603040106020403070105030701060108020f090301020a'),
    (9, x'0301020b03010c0702010d030e0e0e02070100');
INSERT INTO interval (id, start_ns, end_ns, walked_in_kernel, walked_from_copy, lost,
    counted_ns, cache_misses) VALUES
    (1, 0, 1000000000, 200, 10, 1, 2000000000, 9000000),
    (2, 1000000000, 2000000000, 200, 0, 0, 0, 0);
INSERT INTO sample (interval, stack, thread, raw_leaf, kind, cut, count, ns) VALUES
    (1, 1, 1, 3, 0, 0, 60, 0), (1, 2, 1, 0, 0, 0, 30, 0), (1, 3, 2, 0, 0, 1, 20, 0),
    (1, 4, 1, 0, 0, 0, 50, 0), (1, 5, 1, 0, 0, 0, 20, 0), (1, 6, 2, 0, 0, 0, 30, 0),
    (1, 7, 1, 0, 1, 0, 10, 0), (1, 7, 1, 0, 7, 0, 3, 400000000), (1, 8, 1, 0, 1, 0, 10, 0),
    (1, 8, 1, 0, 3, 0, 900, 0), (2, 1, 2, 0, 0, 0, 70, 0), (2, 6, 2, 0, 8, 0, 5, 300000000),
    (2, 8, 1, 0, 2, 0, 5, 0), (2, 9, 1, 0, 0, 0, 20, 0), (2, 10, 1, 0, 0, 0, 10, 0),
    (2, 11, 1, 0, 0, 0, 20, 0), (2, 12, 3, 0, 0, 2, 30, 0), (2, 13, 1, 0, 0, 0, 40, 0),
    (2, 13, 1, 0, 9, 0, 9, 200000000), (2, 14, 3, 0, 10, 5, 2, 100000000);
INSERT INTO usage (interval, process, rss_bytes, peak_rss_bytes, read_bytes, written_bytes)
    VALUES
    (1, 1, 1000000, 2000000, 4096, 0), (2, 1, 9000000, 9000000, -1, 8192);
INSERT INTO throttling (interval, container, throttled_ns) VALUES
    (2, 1, 300000000);

ALTER TABLE capture ADD COLUMN architecture TEXT;
ALTER TABLE capture ADD COLUMN ending INT;
UPDATE capture SET architecture = 'x86_64', ending = 2;
ALTER TABLE thread ADD COLUMN python_name TEXT;
UPDATE thread SET python_name = 'MainThread' WHERE id = 1;
ALTER TABLE code RENAME COLUMN bytes TO bytes_zlib;
CREATE TABLE note_subject (note INT, pid INT, name TEXT);
INSERT INTO note_subject (note, pid, name) VALUES
    (1, 0, 'main'), (1, 10, NULL);
CREATE TABLE mapping (id INTEGER PRIMARY KEY, path TEXT, build_id TEXT, address INT, size INT,
    offset INT);
INSERT INTO mapping VALUES (1, '/lib/libc.so.6', 'abcd', 4096, 8192, 4096);
ALTER TABLE location ADD COLUMN mapping INT;
UPDATE location SET mapping = (id = 4);
-- It can serve as its own shared file.
ALTER TABLE source ADD COLUMN shared INT;
UPDATE source SET shared = id;
ALTER TABLE location ADD COLUMN shared_code INT;
UPDATE location SET shared_code = code;
CREATE TABLE sample_kind (id INTEGER PRIMARY KEY, name TEXT, class TEXT, unit TEXT);
INSERT INTO sample_kind VALUES
    (0, 'user', 'cpu', 'samples'), (1, 'sys', 'cpu', 'samples'), (2, 'interrupt', 'cpu', 'samples'),
    (3, 'minor_fault', 'event', 'count'), (4, 'major_fault', 'event', 'count'),
    (5, 'wait_disk', 'wait', 'nanoseconds'), (6, 'wait_network', 'wait', 'nanoseconds'),
    (7, 'wait_sleep', 'wait', 'nanoseconds'), (8, 'wait_lock', 'wait', 'nanoseconds'),
    (9, 'wait_gil', 'wait', 'nanoseconds'), (10, 'wait_cpu', 'wait', 'nanoseconds'),
    (11, 'wait_other', 'wait', 'nanoseconds');
CREATE TABLE calls (interval INT, thread INT, location INT, first_ns INT, last_ns INT, pause_ns INT,
    ns INT, thread_ns INT, calls INT, timed_ns INT, timed_thread_ns INT, stretches INT,
    clock_ns INT, lead_ns INT, gap_ns INT, hit_cost_ns INT);
INSERT INTO calls VALUES
    (1, 1, 2, 0, 990000000, 20000000, 900000000, 950000000, 40, 800000000, 840000000, 3, 840000000,
        5000, 30000000, 9000),
    (2, 2, 2, 0, 990000000, 20000000, 700000000, 700000000, 35, 700000000, 700000000, 1, 0, 0, 0, 9000);
ALTER TABLE usage ADD COLUMN cpus INT;
UPDATE usage SET cpus = 2;
CREATE TABLE obstacle (code INT, loop_source INT, loop_line INT, within TEXT, kind TEXT, source INT,
    line INT, cause TEXT, cure TEXT, remedy TEXT, proved INT);
INSERT INTO obstacle VALUES (1, 1, 2, '', 'ordered_reduction', 1, 3, 'Cause.', 'cure', 'Remedy.', 1);
CREATE TABLE compilation (interval INT, process INT, name TEXT, signature TEXT, path TEXT, line INT,
    ns INT, cache INT, hitch INT, callee INT);
INSERT INTO compilation VALUES
    (1, 1, 'm.f', 'int64', '/m.py', 1, 900000000, 2, 3, 0),
    (2, 1, 'm.f', 'int64', '/m.py', 1, 900000000, 0, 1, 1);
ALTER TABLE capture ADD COLUMN measured_memory INT;
UPDATE capture SET measured_memory = 1;
CREATE TABLE footprint (id INTEGER PRIMARY KEY, interval INT, process INT, ns INT, peak_ns INT,
    bytes INT, peak_bytes INT, overcount INT, peak_overcount INT, shared_bytes INT, whole INT,
    fate INT);
CREATE TABLE holding (footprint INT, holder INT, thread INT, stack INT, bytes INT, peak_bytes INT,
    allocated_bytes INT, tenure INT);
-- One stack leaks until its process is killed, and another has a peak.
INSERT INTO footprint SELECT id, 1 + id / 7, 1, id % 7 * 140000000, 0, id * 50000000,
    id * 50000000 + 9000000, id, 0, 0, id = 1, 2 * (id = 12) FROM function WHERE id <= 12;
INSERT INTO holding SELECT id, 3, 1, 1, bytes, bytes, bytes, 1 FROM footprint;
INSERT INTO holding SELECT id, 4, 2, 3, 0, 9000000, 0, 0 FROM footprint;
-- A block with one more note: code 'c', message 'm'.
CREATE TABLE packed (id INTEGER PRIMARY KEY, name TEXT, data_zlib BLOB);
INSERT INTO packed VALUES
    (1, 'note', x'0a0c0a04636f64651201021a01630a0f0a076d6573736167651201021a016d');
