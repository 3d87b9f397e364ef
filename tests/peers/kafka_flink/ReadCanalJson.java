import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.formats.json.canal.CanalJsonDeserializationSchema;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;

/**
 * Takes a Flink ROW type, and flat messages on standard input, one a line. Prints each row that
 * Flink makes of them as a JSON list: its kind, and the text of Flink's value for each field.
 */
public class ReadCanalJson {
  public static void main(String[] arguments) throws Exception {
    var type = (RowType) LogicalTypeParser.parse(arguments[0], ClassLoader.getSystemClassLoader());
    var format =
        CanalJsonDeserializationSchema.builder(
                TypeConversions.fromLogicalToDataType(type),
                List.of(),
                TypeInformation.of(RowData.class))
            .build();
    format.open(null);
    var rows = new ArrayList<RowData>();
    var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      format.deserialize(line.getBytes(UTF_8), new ListCollector<>(rows));
    }
    var out = new PrintStream(System.out, true, UTF_8);
    var json = new ObjectMapper();
    for (RowData row : rows) {
      var texts = new ArrayList<>(List.of(row.getRowKind().shortString()));
      for (int field = 0; field < type.getFieldCount(); ++field) {
        Object value = RowData.createFieldGetter(type.getTypeAt(field), field).getFieldOrNull(row);
        texts.add(value == null ? null : value.toString());
      }
      out.println(json.writeValueAsString(texts));
    }
  }
}
