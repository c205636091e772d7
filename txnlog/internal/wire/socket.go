package wire

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

const (
	socketName = "socket"
	// longestAddress is what every supported system takes as a socket's path.
	longestAddress = 100
	// backlog is how many connections may wait for the server, if the system allows as many.
	backlog = 4096
)

// viaShortPath calls use with a path to the socket in dir that fits an address, however long dir is.
func viaShortPath(dir string, use func(path string) error) error {
	if path := filepath.Join(dir, socketName); len(path) <= longestAddress {
		return use(path)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	if alias := fmt.Sprintf("/proc/self/fd/%d", folder.Fd()); isDir(alias) {
		return use(filepath.Join(alias, socketName))
	}
	temp, err := os.MkdirTemp("/tmp", "tarn")
	if err != nil {
		return err
	}
	defer os.RemoveAll(temp)
	alias := filepath.Join(temp, "lake")
	if err := os.Symlink(dir, alias); err != nil {
		return err
	}
	return use(filepath.Join(alias, socketName))
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func dial(dir string) (conn *net.UnixConn, err error) {
	err = viaShortPath(dir, func(path string) error {
		conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
		return err
	})
	return conn, err
}

// listen makes the socket in dir. Nobody can connect before it has the permissions of the lake's folder.
func listen(dir, lake string) (net.Listener, error) {
	path := filepath.Join(dir, socketName)
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	socket := os.NewFile(uintptr(fd), path)
	defer socket.Close()
	if err := viaShortPath(dir, func(path string) error { return syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}) }); err != nil {
		return nil, err
	}
	if err := admitWriters(path, lake); err != nil {
		return nil, err
	}
	if err := syscall.Listen(fd, backlog); err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}

// admitWriters lets those connect to a socket who may write the lake's folder.
func admitWriters(socket, lake string) error {
	info, err := os.Stat(lake)
	if err != nil {
		return err
	}
	mode := 0o200 | info.Mode().Perm()&0o022
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || os.Chown(socket, int(stat.Uid), int(stat.Gid)) != nil && os.Chown(socket, -1, int(stat.Gid)) != nil {
		// The socket's group is not the folder's, so its members count as others.
		mode = mode&^0o020 | mode&0o002<<3
	}
	return os.Chmod(socket, mode|mode<<1)
}
