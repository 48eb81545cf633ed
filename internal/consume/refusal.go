package consume

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// refusal explains an error that only another flag can cure, and is nil for any other. A missing topic, ACL or login
// is not among them: those can be fixed while we wait.
func (c *Consumer) refusal(err error) error {
	switch answer, _ := errors.AsType[*kerr.Error](err); answer {
	case kerr.InvalidSessionTimeout:
		return fmt.Errorf("the broker refuses --session-timeout %s: keep it between the broker's group.min.session.timeout.ms "+
			"(6s by default) and its group.max.session.timeout.ms: %w", c.SessionTimeout, answer)
	case kerr.InvalidGroupID:
		return fmt.Errorf("the broker refuses --group %q: %w", c.Group, answer)
	case kerr.InvalidTopicException:
		return fmt.Errorf("the broker refuses a name in --topic %q: %w", c.Topics, answer)
	}
	return nil
}
