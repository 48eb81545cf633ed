package faults

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"ledger/test/testkit"
)

// sandboxed says that the suite has its own network and its own mounts, which end with it. Only then does it drop packets
// or fill a disk.
var sandboxed = os.Getenv("FAULTS_SANDBOXED") != ""

func TestMain(m *testing.M) {
	if flag.Parse(); *duration > 0 && !sandboxed && canSandbox() {
		unshare, _ := exec.LookPath("unshare")
		panic(syscall.Exec(unshare, append([]string{"unshare", "--net", "--mount"}, os.Args...), append(os.Environ(), "FAULTS_SANDBOXED=1")))
	}
	testkit.Main(m)
}

func canSandbox() bool {
	return exec.Command("unshare", "--net", "--mount", "sh", "-ec", "ip link add one type veth peer name two; nft add table ip t").Run() == nil
}

func shell(script string) error {
	if said, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, said)
	}
	return nil
}

// hosts is the number of places for an instance: three that stay, and one for a visitor.
const hosts = 4

// connectHosts gives each instance a network namespace, with one cable to the suite's. That has no loopback of its own,
// so 127.0.0.1 leads over the cable, and the servers keep their addresses.
func connectHosts() error {
	script := []string{
		"ip link set lo up", "mkdir -p /run/netns", "mount -t tmpfs tmpfs /run/netns", "nft add table ip faults",
		"nft add chain ip faults to_servers '{ type filter hook input priority 0; }'",
		"nft add chain ip faults to_hosts '{ type filter hook output priority 0; }'",
	}
	for host := range hosts {
		script = append(script, fmt.Sprintf(`
			ip netns add host%[1]d
			ip link add cable%[1]d type veth peer name cable netns host%[1]d
			ip address add 192.0.2.%[2]d/30 dev cable%[1]d
			ip link set cable%[1]d up
			echo 1 >/proc/sys/net/ipv4/conf/cable%[1]d/route_localnet
			ip netns exec host%[1]d sh -ec '
				ip address add %[3]s/30 dev cable
				ip link set cable up
				echo 1 >/proc/sys/net/ipv4/conf/cable/route_localnet
				ip route add 127.0.0.1 via 192.0.2.%[2]d'`, host, 4*host+1, addressOf(host)))
	}
	return shell(strings.Join(script, "\n"))
}

func addressOf(host int) string {
	if !sandboxed {
		return "127.0.0.1"
	}
	return fmt.Sprint("192.0.2.", 4*host+2)
}

// onHost makes a command run in a host's namespace. It keeps its process id, so signals still reach it.
func onHost(host int, command *exec.Cmd) *exec.Cmd {
	if !sandboxed {
		return command
	}
	wrapped := exec.Command("ip", append([]string{"netns", "exec", fmt.Sprint("host", host)}, command.Args...)...)
	wrapped.Env = command.Env
	return wrapped
}

const diskSize = "12g"

// newDisk gives the folder for a round's databases. In the sandbox it is a file system in memory, whose size can change.
func newDisk(t *testing.T) string {
	dir := t.TempDir()
	if sandboxed {
		testkit.Check(t, exec.Command("mount", "-t", "tmpfs", "-o", "size="+diskSize, "tmpfs", dir).Run())
		t.Cleanup(func() { testkit.Check(t, exec.Command("umount", "--lazy", dir).Run()) })
	}
	return dir
}

func resize(disk, size string) error {
	return exec.Command("mount", "-o", "remount,size="+size, disk).Run()
}

// fill shrinks a disk to what it holds. That fails if it grows meanwhile.
func fill(disk string) error {
	var usage syscall.Statfs_t
	err := syscall.Statfs(disk, &usage)
	return errors.Join(err, resize(disk, fmt.Sprint((usage.Blocks-usage.Bfree)*uint64(usage.Bsize))))
}
