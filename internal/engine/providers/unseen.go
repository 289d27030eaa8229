package providers

import (
	"github.com/tfsafe/tfsafe/internal/safety/recording"
	"github.com/tfsafe/tfsafe/internal/terraform/statefile"
)

// answerForTerraform records what has become of each terraform_data that the journal shows as done, since
// those pass no gateway. It returns the indexes of the creates among them, which are yet to be noted.
//
// It comes before any other create. That may build on one, and would be replaced again if the state lacked it.
func (h *host) answerForTerraform() (creates []int) {
	h.answering.Lock()
	defer h.answering.Unlock()
	for address, index := range h.unseen {
		h.mu.Lock()
		id, isDone := h.journal.Done(address)
		h.mu.Unlock()
		if !isDone {
			continue
		}
		delete(h.unseen, address)
		object := statefile.Returned{Attributes: h.writes[index].DataAttributes(id)}
		answer := recording.Answer{Object: &object}.Seal(h.key)
		_ = h.disk.Put(h.ctx, h.recorder.AnswerName(index), answer) // If the disk has failed, so does the note that follows.
		h.Answered(index, answer)
		if index < len(h.creates) {
			creates = append(creates, index)
		}
	}
	return creates
}
