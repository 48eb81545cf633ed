package main

type reconcileCommand struct{}
