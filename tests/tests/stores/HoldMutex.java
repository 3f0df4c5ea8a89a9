import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.RetryNTimes;

/** Holds Curator's mutex at a server and a path, until its input ends. */
class HoldMutex {
  public static void main(String[] arguments) throws Exception {
    try (CuratorFramework client =
        CuratorFrameworkFactory.newClient(arguments[0], new RetryNTimes(10, 100))) {
      client.start();
      InterProcessMutex mutex = new InterProcessMutex(client, arguments[1]);
      mutex.acquire();
      System.out.println("held");
      System.in.readAllBytes();
      mutex.release();
    }
  }
}
