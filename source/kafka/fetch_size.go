package kafka

import (
	"sync"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// fetchMemory is about what one fetch should take once it is decompressed and cut into records.
	fetchMemory = 16 << 20
	// firstFetchBytes is asked for while nothing is known of the topic. A broker sends at least one batch, whatever its size.
	firstFetchBytes = 64 << 10
)

// fetchSizer is a hook that has a client ask for fewer bytes the more they grow in memory. A broker counts them compressed, and
// messages that are much alike can grow a thousandfold.
type fetchSizer struct {
	client *kgo.Client

	mu             sync.Mutex
	sent, inMemory int64 // of the recent batches
}

func (s *fetchSizer) OnNewClient(client *kgo.Client) {
	s.client = client
	client.UpdateFetchMaxBytes(firstFetchBytes, fetchMemory)
}

func (s *fetchSizer) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	const batchHeader, perRecord = 61, int64(unsafe.Sizeof(kgo.Record{}))
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inMemory > fetchMemory {
		s.sent, s.inMemory = s.sent/2, s.inMemory/2
	}
	s.sent += batchHeader + int64(batch.CompressedBytes)
	s.inMemory += batchHeader + int64(max(batch.UncompressedBytes, batch.CompressedBytes)) + perRecord*int64(batch.NumRecords)
	s.client.UpdateFetchMaxBytes(int32(max(fetchMemory*s.sent/s.inMemory, 1)), fetchMemory)
}
