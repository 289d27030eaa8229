package main

import "context"

// This file holds all that the controller knows of the objects that its earlier releases stored.
// The first wrote no record, and neither an ID nor an observedGeneration in the status.

// predatesIDs reports whether a status without an ID was written that way, as opposed to being lost.
func (s *Status) predatesIDs() bool {
	return s.Receipt != "" || s.ObservedGeneration <= 0 && len(s.Conditions) > 0
}

// addMissingRecord gives a record to a deployment that was applied without one, so that its
// state can be found once the object is gone.
func (r *reconciler) addMissingRecord(ctx context.Context, object *TerraformDeployment, kept record) error {
	if kept.stored || object.Status.Receipt == "" {
		return nil
	}
	return r.saveRecord(ctx, object, kept.ID, nil)
}

// predatesUIDsAndFits is for a record that names its owner without a UID. An object of that
// name which is younger than the record may be a newcomer, and so has to adopt the deployment.
func (kept record) predatesUIDsAndFits(object *TerraformDeployment) bool {
	return kept.UID == "" && !object.CreationTimestamp.After(kept.created)
}
