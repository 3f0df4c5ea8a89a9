package dev.sidelock.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Bars of how many times better sidelock is than Redisson, on a logarithmic scale. */
final class Chart {
  private static final List<String> COLOURS = List.of("#1f6fb2", "#e08a1e");
  private static final int AXIS = 300;
  private static final int PER_DOUBLING = 56;
  private static final int BAR = 16;
  private static final int TOP = 56;

  private final Map<String, Map<String, Double>> ratios = new LinkedHashMap<>();
  private final StringBuilder shapes = new StringBuilder();

  void add(String workload, String setting, double timesBetter) {
    ratios.computeIfAbsent(workload, name -> new LinkedHashMap<>()).put(setting, timesBetter);
  }

  void write(Path file) throws IOException {
    int y = TOP;
    for (var workload : ratios.entrySet()) {
      draw("<text x='10' y='%d'>%s</text>", y + BAR + 4, workload.getKey());
      int colour = 0;
      for (var bar : workload.getValue().entrySet()) {
        int end = AXIS + (int) (PER_DOUBLING * Math.log(bar.getValue()) / Math.log(2));
        box(Math.min(AXIS, end), y, Math.max(1, Math.abs(end - AXIS)), colour);
        draw(
            "<text x='%d' y='%d'>%s×</text>",
            Math.max(AXIS, end) + 5, y + 12, Sample.format(bar.getValue()));
        if (y < TOP + 2 * BAR) {
          box(AXIS + 160 * colour, 30, BAR, colour);
          draw("<text x='%d' y='42'>%s</text>", AXIS + 160 * colour + 22, bar.getKey());
        }
        colour++;
        y += BAR;
      }
      y += BAR;
    }
    draw("<path d='M%d %dV%d' stroke='black'/>", AXIS, TOP - 4, y - BAR + 4);
    draw("<text x='10' y='20' font-weight='bold'>Times better than Redisson (logarithmic)</text>");
    String head =
        "<svg xmlns='http://www.w3.org/2000/svg' width='800' height='"
            + y
            + "' font-family='sans-serif' font-size='13'>\n";
    Files.writeString(
        file, head + "<rect width='100%' height='100%' fill='white'/>\n" + shapes + "</svg>\n");
  }

  private void box(int x, int y, int width, int colour) {
    draw(
        "<rect x='%d' y='%d' width='%d' height='%d' fill='%s'/>",
        x, y, width, BAR - 2, COLOURS.get(colour));
  }

  private void draw(String format, Object... arguments) {
    shapes.append(String.format(Locale.ROOT, format, arguments)).append('\n');
  }
}
