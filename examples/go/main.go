// Records a view and asks for a list. Run generate.sh once, then: [KEY=...] go run . [-server 127.0.0.1:50051]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	pb "example/recascade/v1"
)

func main() {
	server := flag.String("server", "127.0.0.1:50051", "the gRPC address")
	flag.Parse()

	connection, err := grpc.NewClient(*server, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer connection.Close()
	client := pb.NewRecommenderClient(connection)

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if key := os.Getenv("KEY"); key != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+key)
	}

	// The event id makes it safe to send this again.
	view := &pb.Event{UserId: "example", ItemId: "tent", EventId: "view-1"}
	if _, err := client.WriteEvents(ctx, &pb.WriteEventsRequest{Events: []*pb.Event{view}}); err != nil {
		log.Fatal(err)
	}

	list, err := client.Recommend(ctx, &pb.RecommendRequest{UserId: "example", Limit: 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("stage", list.Stage)
	for _, item := range list.Items {
		fmt.Printf("%s\t%.3f\n", item.ItemId, item.Score)
	}
}
