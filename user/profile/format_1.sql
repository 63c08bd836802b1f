-- Format 1, which jitline reads but no longer writes. docs/reference/recording.md explains it.
CREATE TABLE capture (id INTEGER PRIMARY KEY, started_at_ns INT, hz INT, cpus INT, mode TEXT,
    host TEXT, kernel TEXT, title TEXT, wide INT, measured_sys INT, measured_waits INT,
    measured_faults INT);
CREATE TABLE note (id INTEGER PRIMARY KEY, code TEXT, message TEXT);
CREATE TABLE container (id INTEGER PRIMARY KEY, name TEXT, cgroup TEXT);
CREATE TABLE process (id INTEGER PRIMARY KEY, pid INT, ns_pid INT, command TEXT, container INT);
CREATE TABLE thread (id INTEGER PRIMARY KEY, process INT, tid INT, name TEXT);
CREATE TABLE source (id INTEGER PRIMARY KEY, path TEXT, text BLOB);
CREATE TABLE object (id INTEGER PRIMARY KEY, path TEXT);
CREATE TABLE function (id INTEGER PRIMARY KEY, name TEXT, signature TEXT, kind INT, role INT,
    object INT, source INT, first_line INT, version INT);
CREATE TABLE code (id INTEGER PRIMARY KEY, function INT, address INT, bytes BLOB);
CREATE TABLE code_line (code INT, position INT, offset INT, depth INT, function INT, source INT,
    line INT, PRIMARY KEY (code, position)) WITHOUT ROWID;
CREATE TABLE location (id INTEGER PRIMARY KEY, address INT, code INT);
CREATE TABLE frame (location INT, depth INT, function INT, source INT, line INT, user INT,
    approximate INT, PRIMARY KEY (location, depth)) WITHOUT ROWID;
CREATE TABLE stack_block (first_stack INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE interval (id INTEGER PRIMARY KEY, start_ns INT, end_ns INT, walked_in_kernel INT,
    walked_from_copy INT, lost INT, counted_ns INT, cache_misses INT);
CREATE TABLE sample (interval INT, stack INT, thread INT, raw_leaf INT, kind INT, cut INT,
    count INT, ns INT, PRIMARY KEY (interval, stack, thread, raw_leaf, kind, cut)) WITHOUT ROWID;
CREATE TABLE usage (interval INT, process INT, rss_bytes INT, peak_rss_bytes INT, read_bytes INT,
    written_bytes INT, PRIMARY KEY (interval, process)) WITHOUT ROWID;
CREATE TABLE throttling (interval INT, container INT, throttled_ns INT,
    PRIMARY KEY (interval, container)) WITHOUT ROWID;
