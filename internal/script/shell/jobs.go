package shell

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tfsafe/tfsafe/internal/script/tools"
	"github.com/tfsafe/tfsafe/internal/sys/bounded"
)

const (
	// maxCaptured bounds the output that becomes a value.
	maxCaptured = 256 << 20
	// maxProducing is how long a <(...) that is an argument may take, since its command waits for it.
	maxProducing = 10 * time.Minute
)

// job is a subshell that runs beside its parent.
type job struct {
	id     string
	done   chan struct{}
	status int
	cancel context.CancelFunc
	signal atomic.Int64
	// hasTraps means that it would act on a signal, which ending its context is not.
	hasTraps atomic.Bool
}

// start lets a subshell live in a goroutine of its own.
func (s *shell) start(body func()) *job { return s.startAs(&job{}, body) }

func (s *shell) startAs(j *job, body func()) *job {
	j.id = strconv.Itoa(s.pid + int(s.serial.Add(1)))
	j.done = make(chan struct{})
	s.running.Go(func() {
		defer close(j.done)
		j.status = s.live(body)
	})
	return j
}

func (s *shell) await(j *job) int {
	select {
	case <-j.done:
	case <-s.ctx.Done():
		panic(halting{})
	}
	if signal := j.signal.Load(); signal != 0 {
		return 128 + int(signal)
	}
	return j.status
}

// awaitJobs waits as a reader of the script's output would. A job that writes
// elsewhere may be meant to stay, which a goroutine cannot.
func (s *shell) awaitJobs() {
	timer := time.AfterFunc(detachedGrace, func() {
		if s.detached.Load() {
			s.cancel(&StopError{s.file, &tools.UnsupportedError{What: "a job that outlives the script"}})
		}
	})
	defer timer.Stop()
	s.running.Wait()
}

func (s *shell) background(stmt *syntax.Stmt) {
	plain := *stmt
	plain.Background = false
	for node := range syntax.Preorder(stmt) {
		if r, ok := node.(*syntax.Redirect); ok && s.descriptorOf(r) != 0 {
			s.detached.Store(true)
		}
	}
	sub := s.subshell()
	if sub.files[0] != nil && sub.files[0].close == nil {
		sub.files.put(0, s.feeding(""))
	}
	ctx, cancel := context.WithCancel(s.ctx)
	sub.ctx = ctx
	j := &job{cancel: cancel}
	sub.inJob = j
	sub.startAs(j, func() { sub.element(&plain) })
	s.jobs = append(s.jobs, j)
	s.lastJob = j.id
	s.status = 0
}

func (s *shell) jobNamed(command, id string) *job {
	i := slices.IndexFunc(s.jobs, func(j *job) bool { return j.id == id })
	if i < 0 {
		s.refuse("%s %s, which is not a job of the script's own,", command, id)
	}
	return s.jobs[i]
}

func (s *shell) wait(args []string) (status int) {
	_, ids := s.flags("wait", args, "", "")
	for _, id := range ids {
		status = s.await(s.jobNamed("wait", id))
	}
	if len(ids) == 0 {
		for _, j := range s.jobs {
			s.await(j)
		}
		s.jobs = nil
	}
	return status
}

func (s *shell) kill(args []string) (status int) {
	signal := int64(15)
	if len(args) > 1 {
		if number, ok := map[string]int64{"-0": 0, "-9": 9, "-KILL": 9, "-15": 15, "-TERM": 15}[args[0]]; ok {
			signal = number
			args = args[1:]
		}
	}
	if len(args) == 0 {
		s.refuse("kill without a job")
	}
	for _, id := range args {
		j := s.jobNamed("kill", id)
		select {
		case <-j.done:
			status = s.complain("kill: (%s) - No such process", id)
		default:
			if signal == 15 && j.hasTraps.Load() {
				s.refuse("kill of a job that has set a trap")
			}
			if signal != 0 {
				j.signal.Store(signal)
				j.cancel()
			}
		}
	}
	return status
}

func isPipeline(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

// stages lists a pipeline's commands, with |& spelled as a redirection.
func stages(stmt *syntax.Stmt) []*syntax.Stmt {
	cmd, ok := stmt.Cmd.(*syntax.BinaryCmd)
	if !ok || !isPipeline(cmd) {
		return []*syntax.Stmt{stmt}
	}
	left := stages(cmd.X)
	if cmd.Op == syntax.PipeAll {
		last := *left[len(left)-1]
		one := &syntax.Word{Parts: []syntax.WordPart{&syntax.Lit{Value: "1"}}}
		last.Redirs = append(slices.Clip(last.Redirs), &syntax.Redirect{N: &syntax.Lit{Value: "2"}, Op: syntax.DplOut, Word: one})
		left[len(left)-1] = &last
	}
	return append(left, stages(cmd.Y)...)
}

func (s *shell) pipeline(cmd *syntax.BinaryCmd) {
	all := stages(&syntax.Stmt{Cmd: cmd})
	var jobs []*job
	input := s.files[0]
	for i, stage := range all {
		sub := s.subshell()
		sub.files.put(0, input)
		if i < len(all)-1 {
			out, in := s.pipe()
			in.captured = s.isCaptured(1)
			sub.files.put(1, in)
			input = out
		}
		jobs = append(jobs, sub.start(func() { sub.element(stage) }))
	}
	s.pipeStatus = nil
	s.status = 0
	for _, j := range jobs {
		status := s.await(j)
		s.pipeStatus = append(s.pipeStatus, status)
		if status != 0 || !s.options["pipefail"] {
			s.status = status
		}
	}
	s.haltIfEnded()
	if _, ok := all[len(all)-1].Cmd.(*syntax.Subshell); ok && s.status != 0 && s.traps["ERR"] != "" && !s.inCondition {
		s.refuse("an ERR trap after a pipeline that ends in (...)") // bash runs it twice
	}
}

// capture returns all that the commands and their jobs write.
func (s *shell) capture(stmts []*syntax.Stmt, errexit bool) (output string, status int) {
	out, in := s.pipe()
	defer out.close()
	in.captured = true
	sub := s.subshell()
	sub.files.put(1, in)
	sub.options["errexit"] = errexit
	j := sub.start(func() { sub.substitution(stmts) })
	data, err := bounded.ReadAll(out, maxCaptured)
	if err != nil {
		s.stop(err)
	}
	status = s.await(j)
	s.haltIfEnded()
	return string(data), status
}

// substitution runs the inside of $(...) or <(...), where a mere <file copies the file.
func (s *shell) substitution(stmts []*syntax.Stmt) {
	if len(stmts) == 0 {
		s.status = 0
	}
	if len(stmts) != 1 || stmts[0].Cmd != nil || len(stmts[0].Redirs) != 1 || stmts[0].Redirs[0].Op != syntax.RdrIn {
		s.list(stmts)
		return
	}
	before := table{}
	defer s.restore(before)
	ok := s.redirect(stmts[0].Redirs, before)
	if ok {
		_, _ = io.Copy(s.writer(1), s.reader(0)) // bash too passes over a file that cannot be read
	}
	s.status = statusOf(ok)
}

func (s *shell) substituteCommand(stmts []*syntax.Stmt) string {
	output, status := s.capture(stmts, s.options["errexit"] && s.options["inherit_errexit"])
	s.status = status
	s.substituted = true
	return strings.TrimRight(strings.ReplaceAll(output, "\x00", ""), "\n")
}

// substituteProcess serves <(...) or >(...) as the target of a redirection.
func (s *shell) substituteProcess(inner *syntax.ProcSubst) *stream {
	out, in := s.pipe()
	sub := s.subshell()
	ours := out
	if inner.Op == syntax.CmdIn {
		sub.files.put(1, in)
	} else {
		sub.files.put(0, out)
		ours = in
	}
	j := sub.start(func() { sub.substitution(inner.Stmts) })
	s.lastJob = j.id // it is not among the jobs, so waiting for it is refused
	return ours
}

// substituteFile serves <(...) as an argument with a file, which every system has.
func (s *shell) substituteFile(inner *syntax.ProcSubst) string {
	if inner.Op != syntax.CmdIn {
		s.refuse(">(...) as an argument")
	}
	tooLong := &StopError{s.where(), &tools.UnsupportedError{What: "a <(...) that does not end, as an argument,"}}
	defer time.AfterFunc(maxProducing, func() { s.cancel(tooLong) }).Stop()
	output, _ := s.capture(inner.Stmts, s.options["errexit"])
	file, err := os.CreateTemp("", "tfsafe-")
	if err != nil {
		s.stop(err)
	}
	defer file.Close()
	s.temporary = append(s.temporary, file.Name())
	if _, err := file.WriteString(output); err != nil {
		s.stop(err)
	}
	return filepath.ToSlash(file.Name())
}

func (s *shell) removeTemporary(keep int) {
	for _, file := range s.temporary[keep:] {
		_ = os.Remove(file)
	}
	s.temporary = s.temporary[:keep]
}
