package simulation

// point is a place in a call where a fault can strike.
type point string

const (
	atRead       point = "read"
	atLockCheck  point = "lock check"
	atPush       point = "push"
	atSave       point = "saving of the record"
	atRemove     point = "removal of a file"
	atPlan       point = "plan"
	atApproval   point = "approval"
	atRepair     point = "write of a repair"
	atCheckpoint point = "checkpoint"
	atStart      point = "start of Terraform"
	atChange     point = "change"
	inCreate     point = "create in the provider"
	atWrite      point = "final write"
	atStatus     point = "write of the status"
	atUnlock     point = "unlock"
	atNote       point = "write of an item on the disk"
	atStash      point = "write to the stash"
	atStashRead  point = "read of the stash"

	atBesideRead  point = "read of the receipt beside the state"
	atBesideWrite point = "write of the receipt beside the state"
)

type mishap string

const (
	crash         mishap = "everything crashes"
	stall         mishap = "the call stalls"
	refuse        mishap = "it is refused"
	loseAnswer    mishap = "it is done, and answered with an error"
	drop          mishap = "it is acknowledged, and dropped"
	stale         mishap = "it is stale"
	staysStale    mishap = "it is stale from then on"
	tear          mishap = "it tears the state"
	killInWrite   mishap = "Terraform is killed with the state half written"
	saveInterim   mishap = "Terraform saves the state so far"
	killTerraform mishap = "Terraform is killed"
	killHost      mishap = "the host dies"
	killProvider  mishap = "the provider crashes"
	halfMake      mishap = "it fails with the object made"
	fillDisk      mishap = "the journal loses its next lines"
	unlinkJournal mishap = "the journal is deleted"
)

// hazard is what can happen at a point, and how often that point is likely to come.
type hazard struct {
	at    point
	times int
	kinds []mishap
}

var hazards = []hazard{
	{atRead, 5, []mishap{crash, stall, refuse, stale, stale, staysStale}},
	{atLockCheck, 1, []mishap{stall, refuse}},
	{atPush, 1, []mishap{crash, stall, refuse, loseAnswer, drop}},
	{atSave, 6, []mishap{crash, stall, refuse, loseAnswer}},
	{atRemove, 3, []mishap{crash}},
	{atPlan, 1, []mishap{stall, stall, refuse}},
	{atApproval, 1, []mishap{stall, refuse}},
	{atCheckpoint, 1, []mishap{crash, stall, refuse, loseAnswer}},
	{atStart, 1, []mishap{crash, stall, refuse}},
	{atChange, 3, []mishap{crash, stall, saveInterim, saveInterim, killTerraform, killHost, fillDisk, unlinkJournal}},
	{inCreate, 2, []mishap{crash, stall, refuse, halfMake, killTerraform, killHost, killProvider}},
	{inCreate, 2, []mishap{crash, killTerraform, killProvider}},
	{atWrite, 1, []mishap{crash, stall, refuse, loseAnswer, drop, tear}},
	{atWrite, 1, []mishap{refuse, refuse, loseAnswer}},
	{atStatus, 1, []mishap{crash, stall, refuse}},
}

var recordingHazards = []hazard{
	{atUnlock, 2, []mishap{crash, refuse}},
	{atNote, 8, []mishap{crash, stall, refuse, loseAnswer}},
	{atStash, 12, []mishap{crash, stall, refuse, loseAnswer}},
	{atStashRead, 8, []mishap{crash, stall, refuse}},
	{atChange, 3, []mishap{crash, killTerraform}},
	{inCreate, 2, []mishap{killTerraform}},
}

var tornHazards = []hazard{{atWrite, 1, []mishap{killInWrite}}}

var besideHazards = []hazard{
	{atBesideRead, 4, []mishap{crash, stall, stall, refuse}},
	{atBesideWrite, 3, []mishap{crash, stall, stall, refuse, loseAnswer}},
}

var moveHazards = []hazard{
	{atRead, 10, []mishap{crash, stall, refuse, stale, stale, staysStale}},
	{atPush, 3, []mishap{crash, stall, refuse, loseAnswer, drop}},
	{atSave, 3, []mishap{crash, stall, refuse, loseAnswer}},
	{atStatus, 1, []mishap{crash, stall, refuse}},
}

var repairHazards = []hazard{
	{atRead, 4, []mishap{crash, stall, refuse, stale, staysStale}},
	{atApproval, 1, []mishap{stall, refuse}},
	{atSave, 5, []mishap{crash, stall, refuse, loseAnswer}},
	{atCheckpoint, 1, []mishap{crash, stall, refuse, loseAnswer}},
	{atStart, 1, []mishap{crash, stall, refuse}},
	{atRepair, 1, []mishap{crash, stall, refuse, loseAnswer, drop}},
	{atStatus, 1, []mishap{crash, stall, refuse}},
}

// strike is a mishap at the nth time that a call comes to a point.
type strike struct {
	at   point
	nth  int
	kind mishap
}
