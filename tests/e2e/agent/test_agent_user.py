"""The agent and its directory, for an ordinary user with sudo."""

import shutil

from support.agents import running_agent
from support.namespaces import pid_namespace


def test_sudo_serves_to_read_the_directory_of_roots_agent(user, busy):
    with pid_namespace() as host, running_agent(host, user.room / "agent", "-F", 99) as agent:
        host.execute(busy, 0.3)
        agent.stop()
    assert "Permission denied" in user.shell('jitline report "$ROOM/agent"', status=1).stderr
    assert "keep_busy" in user.shell('sudo jitline report "$ROOM/agent" --since 0').stdout


def test_a_users_agent_writes_as_the_user_and_ends_with_its_target(user, busy):
    shutil.copy(busy, user.home)
    script = """
        (until [ -e kept/*.jitline ]; do sleep 0.05; done; exec ./busy 0.5) > /dev/null &
        jitline agent -q -p $! --dir kept -F 99
        jitline report kept
    """
    assert "keep_busy" in user.shell(script).stdout
    assert all(user.owns_privately(path) for path in user.home.glob("kept/*"))


def test_sudo_does_not_let_the_agent_write_where_the_user_cannot(user):
    result = user.shell('sudo jitline agent -p $$ --dir "$ROOM/agent"', status=1)
    assert "Permission denied" in result.stderr and "install -d" in result.stderr
    assert not (user.room / "agent").exists()
