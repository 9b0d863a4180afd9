package main

func (b bench) recordFixtures([]program) error { return nil }
