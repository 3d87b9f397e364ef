// Gets a batch, rolls it back, gets it again and acknowledges it. Takes PORT FILTER USER PASSWORD.
package main

import (
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/withlin/canal-go/client"
	"github.com/withlin/canal-go/protocol/entry"
	"google.golang.org/protobuf/proto"
)

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func format(columns []*entry.Column) (text string) {
	for _, column := range columns {
		value := column.GetValue()
		if column.GetIsNull() {
			value = "NULL"
		}
		text += " " + column.GetName() + "=" + value
	}
	return text
}

func printEntry(item *entry.Entry) {
	if item.GetEntryType() != entry.EntryType_ROWDATA {
		fmt.Println(">", item.GetEntryType())
		return
	}
	var change entry.RowChange
	must(proto.Unmarshal(item.GetStoreValue(), &change))
	for _, row := range change.GetRowDatas() {
		fmt.Printf("> %s %s%s ->%s\n", change.GetEventType(), item.GetHeader().GetTableName(),
			format(row.GetBeforeColumns()), format(row.GetAfterColumns()))
	}
}

func printNextBatch(canal *client.SimpleCanalConnector) int64 {
	for {
		batch, err := canal.GetWithOutAck(100, nil, nil)
		must(err)
		for i := range batch.Entries {
			printEntry(&batch.Entries[i])
		}
		if batch.Id != -1 {
			return batch.Id
		}
	}
}

func main() {
	port, err := strconv.Atoi(os.Args[1])
	must(err)
	canal := client.NewSimpleCanalConnector("127.0.0.1", port, os.Args[3], os.Args[4], "example",
		60000, 3600000)
	must(canal.Connect())
	must(canal.Subscribe(os.Args[2]))
	must(canal.RollBack(printNextBatch(canal)))
	must(canal.Ack(printNextBatch(canal)))
	must(canal.RollBack(0))
	rest, err := canal.Get(100, nil, nil)
	must(err)
	fmt.Println("> left", len(rest.Entries))
	must(canal.DisConnection())
}
