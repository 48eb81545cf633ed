package main

type unsettledCommand struct{}
