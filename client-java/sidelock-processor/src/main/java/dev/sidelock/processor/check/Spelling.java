package dev.sidelock.processor.check;

import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import java.util.Optional;

/** Finds the name that a mistyped one was meant to be. */
final class Spelling {
  private Spelling() {}

  static Optional<String> nearest(String typed, Collection<String> names) {
    return names.stream().sorted().min(Comparator.comparingInt(name -> distance(typed, name)));
  }

  /**
   * Whether {@code typed} can hardly be a name of its own. One other letter is no proof, as with
   * {@code pid} and {@code id}, or {@code spuId} and {@code skuId}; two swapped in a long name are.
   */
  static boolean isSlip(String typed, String name) {
    int distance = distance(typed, name);
    return distance == 0
        || distance == 1 && name.length() >= 5 && Arrays.equals(letters(typed), letters(name));
  }

  /** Insertions, deletions, changes and swaps between two names, case and underscores aside. */
  private static int distance(String typed, String name) {
    String a = fold(typed);
    String b = fold(name);
    int[][] edits = new int[a.length() + 1][b.length() + 1];
    for (int i = 0; i <= a.length(); i++) {
      for (int j = 0; j <= b.length(); j++) {
        if (i == 0 || j == 0) {
          edits[i][j] = i + j;
          continue;
        }
        int change = edits[i - 1][j - 1] + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
        edits[i][j] = Math.min(change, Math.min(edits[i - 1][j], edits[i][j - 1]) + 1);
        if (i > 1
            && j > 1
            && a.charAt(i - 1) == b.charAt(j - 2)
            && a.charAt(i - 2) == b.charAt(j - 1)) {
          edits[i][j] = Math.min(edits[i][j], edits[i - 2][j - 2] + 1);
        }
      }
    }
    return edits[a.length()][b.length()];
  }

  private static String fold(String name) {
    return name.replace("_", "").toLowerCase(Locale.ROOT);
  }

  private static int[] letters(String name) {
    return fold(name).chars().sorted().toArray();
  }
}
