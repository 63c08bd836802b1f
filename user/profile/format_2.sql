-- Format 2. docs/reference/recording.md explains it, and says how to add a table or a column.
CREATE TABLE capture (id INTEGER PRIMARY KEY, started_at_ns INT, hz INT, cpus INT, mode TEXT,
    host TEXT, kernel TEXT, title TEXT, wide INT, measured_sys INT, measured_waits INT,
    measured_faults INT, architecture TEXT, ending INT, shared_at_ns INT, filters INT,
    categories INT, is_window INT, measured_memory INT);
CREATE TABLE note (id INTEGER PRIMARY KEY, code TEXT, message TEXT);
CREATE TABLE note_subject (note INT, pid INT, name TEXT);
CREATE TABLE container (id INTEGER PRIMARY KEY, name TEXT, cgroup TEXT);
CREATE TABLE process (id INTEGER PRIMARY KEY, pid INT, ns_pid INT, command TEXT, container INT,
    title TEXT);
CREATE TABLE thread (id INTEGER PRIMARY KEY, process INT, tid INT, name TEXT, python_name TEXT);
CREATE TABLE source (id INTEGER PRIMARY KEY, path TEXT, text_zlib BLOB);
CREATE TABLE object (id INTEGER PRIMARY KEY, path TEXT);
CREATE TABLE mapping (id INTEGER PRIMARY KEY, path TEXT, build_id TEXT, address INT, size INT,
    offset INT);
CREATE TABLE code (id INTEGER PRIMARY KEY, function INT, address INT, bytes_zlib BLOB);
CREATE TABLE stack_block (first_stack INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE interval (id INTEGER PRIMARY KEY, start_ns INT, end_ns INT, walked_in_kernel INT,
    walked_from_copy INT, lost INT, counted_ns INT, cache_misses INT, blocked_ns INT);
CREATE TABLE sample_kind (id INTEGER PRIMARY KEY, name TEXT, class TEXT, unit TEXT);
CREATE TABLE sample (interval INT, stack INT, thread INT, raw_leaf INT, kind INT, cut INT,
    count INT, ns INT, PRIMARY KEY (interval, stack, thread, raw_leaf, kind, cut)) WITHOUT ROWID;
CREATE TABLE usage (interval INT, process INT, rss_bytes INT, peak_rss_bytes INT, read_bytes INT,
    written_bytes INT, blocked_ns INT, cpus INT, PRIMARY KEY (interval, process)) WITHOUT ROWID;
CREATE TABLE throttling (interval INT, container INT, throttled_ns INT,
    PRIMARY KEY (interval, container)) WITHOUT ROWID;
CREATE TABLE calls (interval INT, thread INT, location INT, first_ns INT, last_ns INT, pause_ns INT,
    ns INT, thread_ns INT, calls INT, timed_ns INT, timed_thread_ns INT, stretches INT,
    clock_ns INT, lead_ns INT, gap_ns INT, hit_cost_ns INT);

-- Blocks of rows of the table `name`, as block.proto describes them. These tables are only here:
--   function (id, name, signature, kind, role, object, source, first_line, version)
--   code_line (code, position, offset, depth, function, source, line)
--   location (id, address, code, mapping, shared_code)
--   frame (location, depth, function, source, line, user, approximate)
--   obstacle (code, loop_source, loop_line, within, kind, source, line, cause, cure, remedy, proved)
--   compilation (interval, process, name, signature, path, line, ns, cache, hitch, callee)
--   footprint (id, interval, process, ns, peak_ns, bytes, peak_bytes, overcount, peak_overcount,
--       shared_bytes, whole, fate)
--   holding (footprint, holder, thread, stack, bytes, peak_bytes, allocated_bytes, tenure)
-- An agent's finished recordings also have these here, and not in the tables above:
--   source (id, path, text, shared), object and mapping
CREATE TABLE packed (id INTEGER PRIMARY KEY, name TEXT, data_zlib BLOB);
