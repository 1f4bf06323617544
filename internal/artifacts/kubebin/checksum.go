package kubebin

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"
)

// knownSums has a summedFile for each path. A process that starts hundreds of runs would otherwise read the same binaries for each.
var knownSums sync.Map

type summedFile struct {
	info fs.FileInfo
	sum  string
}

// SHA256 returns a file's SHA-256 checksum in hex.
func SHA256(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	if entry, found := knownSums.Load(path); found {
		known := entry.(summedFile)
		if os.SameFile(known.info, info) && known.info.Size() == info.Size() && known.info.ModTime().Equal(info.ModTime()) {
			return known.sum, nil
		}
	}
	settled := time.Since(info.ModTime()) > time.Minute // A newer file could change again without getting a new time.
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	if settled {
		knownSums.Store(path, summedFile{info, sum})
	}
	return sum, nil
}
