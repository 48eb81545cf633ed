package main

type lateCommand struct{}
