// An echo server on Apache MINA, for rpc-clients. It prints its port.
import java.io.IOException;
import java.net.InetSocketAddress;
import org.apache.mina.core.service.IoHandlerAdapter;
import org.apache.mina.core.session.IoSession;
import org.apache.mina.transport.socket.nio.NioSocketAcceptor;

public class MinaEcho extends IoHandlerAdapter {
    // The buffer that was read is the one written, on the I/O thread: no filter and no executor.
    @Override
    public void messageReceived(IoSession session, Object bytes) {
        session.write(bytes);
    }

    public static void main(String[] arguments) throws IOException {
        var acceptor = new NioSocketAcceptor(Runtime.getRuntime().availableProcessors());
        acceptor.setBacklog(4096);
        acceptor.getSessionConfig().setTcpNoDelay(true);
        // Never just a message's size, which would have it grow and shrink its buffer in turn.
        acceptor.getSessionConfig().setMinReadBufferSize(512);
        acceptor.setHandler(new MinaEcho());
        acceptor.bind(new InetSocketAddress("127.0.0.1", 0));
        System.out.println(acceptor.getLocalAddress().getPort());
    }
}
